#include "engines/queue.hpp"

#include <fmt/format.h>

namespace hipshot::emulator {

Queue::Queue(Gpu& gpu, uint64_t restingDoorbell) : gpu_(gpu) {
  if (gpu.doorbellsInUse.all()) {
    throw std::system_error(std::make_error_code(std::errc::not_enough_memory));
  }
  while (gpu.doorbellsInUse[doorbellSlot_]) ++doorbellSlot_;
  gpu.doorbellsInUse[doorbellSlot_] = true;
  doorbell_ = reinterpret_cast<uint64_t*>(gpu.doorbells->host) + doorbellSlot_;
  storeRelease(*doorbell_, restingDoorbell);
}

Queue::~Queue() { gpu_.doorbellsInUse[doorbellSlot_] = false; }

uint64_t Queue::doorbellOffset() const {
  return gpu_.doorbells->fileOffset + doorbellSlot_ * sizeof(uint64_t);
}

Activity Queue::takeTurn(Turn turn) {
  if (suspended_ || stopped_) return Activity::Idle;
  try {
    return advance(turn);
  } catch (const QueueError& error) {
    stop(error.what());
    deliver(error.code);
  } catch (const MemoryFault& fault) {
    stop(fault.what());
    gpu_.system.events.reportMemoryFault(gpu_.id(), fault.address);
  }
  return Activity::Drained;
}

void Queue::stop(std::string_view cause) {
  stopped_ = true;
  const std::string line = fmt::format("hipshot-emulator: GPU {} queue {} stopped at {}: {}\n",
                                       gpu_.index, doorbellSlot_, position(), cause);
  fputs(line.c_str(), stderr);
}

}  // namespace hipshot::emulator
