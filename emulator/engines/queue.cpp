#include "engines/queue.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace hipshot::emulator {

Queue::Queue(Gpu& gpu, uint64_t restingDoorbell, uint64_t& liveCount)
    : gpu_(gpu), pace_(gpu.system.options.slowMicroseconds * 1000), liveCount_(liveCount) {
  if (gpu.doorbellsInUse.all()) {
    throw std::system_error(std::make_error_code(std::errc::not_enough_memory));
  }
  while (gpu.doorbellsInUse[doorbellSlot_]) ++doorbellSlot_;
  gpu.doorbellsInUse[doorbellSlot_] = true;
  doorbell_ = reinterpret_cast<uint64_t*>(gpu.doorbells->host) + doorbellSlot_;
  storeRelease(*doorbell_, restingDoorbell);
  ++liveCount_;
}

Queue::~Queue() {
  gpu_.doorbellsInUse[doorbellSlot_] = false;
  --liveCount_;
}

uint64_t Queue::doorbellOffset() const {
  return gpu_.doorbells->fileOffset + doorbellSlot_ * sizeof(uint64_t);
}

Activity Queue::takeTurn(Turn turn) {
  if (suspended_ || stopped_) return Activity::Idle;
  try {
    const Activity activity = advance(turn);
    if (activity == Activity::Idle || activity == Activity::Drained) pace_.rest();
    return activity;
  } catch (const QueueError& error) {
    stop(error.what());
    deliver(error.code);
  } catch (const MemoryFault& fault) {
    stop(fault.what());
    gpu_.system.events.reportMemoryFault(gpu_.id(), fault.address);
  }
  return Activity::Drained;
}

bool Queue::isDue(uint64_t time) {
  if (time == 0 || nanosecondsNow() >= time) return true;
  uint64_t& earliest = gpu_.system.round.earliestDue;
  earliest = std::min(earliest, time);
  return false;
}

void Queue::stop(std::string_view cause) {
  stopped_ = true;
  const std::string line = fmt::format("hipshot-emulator: GPU {} queue {} stopped at {}: {}\n",
                                       gpu_.index, doorbellSlot_, position(), cause);
  fputs(line.c_str(), stderr);
}

}  // namespace hipshot::emulator
