#include "engines/aql_queue.hpp"

#include <fmt/format.h>

namespace hipshot::emulator {

std::string AqlQueue::position() const { return fmt::format("packet {}", readIndex_); }

Activity AqlQueue::advance(Turn turn) {
  noticeDoorbell();
  Activity activity = Activity::Idle;
  for (unsigned retired = 1; stage_ == Stage::Running || tryToBegin(); ++retired) {
    const bool runsKernel = pipe_.command.action == Command::Action::RunKernel;
    if (runsKernel || pipe_.due != 0) publishReadIndex(readIndex_);
    if (pipe_.command.isDispatch()) {
      if (const auto unfinished = runDispatch(pipe_, turn.instructions)) return *unfinished;
    }
    retire();
    activity = runsKernel || retired == turn.packets ? Activity::Busy : Activity::Drained;
    if (activity == Activity::Busy) break;
  }
  publishReadIndex(readIndex_);
  return activity;
}

void AqlQueue::noticeDoorbell() {
  const uint64_t end = readDoorbell() + 1;
  if (end == announcedEnd_) return;
  announcedEnd_ = end;
  awake_ = true;
  ++gpu_.system.counters.doorbells;
}

// Producers may ring out of order, so reading goes on past the doorbell's packet to the first empty
// slot. Short of that packet, an empty slot is one that its producer has yet to publish.
bool AqlQueue::fetch() {
  if (!awake_ || isReturningScratch()) return false;
  if (packetType(loadAcquire(slot(readIndex_).header)) == HSA_PACKET_TYPE_INVALID) {
    awake_ = readIndex_ < announcedEnd_;
    return false;
  }
  decode(slot(readIndex_), gpu_, pipe_.command);
  return true;
}

bool AqlQueue::tryToBegin() {
  if (stage_ == Stage::Unread) {
    if (!fetch()) return false;
    stage_ = Stage::Blocked;
  }
  const Command& command = pipe_.command;
  if (!holds(command.condition, gpu_)) return false;
  if (command.usesScratch() && !tryToGetScratch(command, readIndex_)) return false;
  stage_ = Stage::Running;
  begin(pipe_, readIndex_);
  return true;
}

void AqlQueue::retire() {
  storeRelease(slot(readIndex_++).header, HSA_PACKET_TYPE_INVALID);
  stage_ = Stage::Unread;
  finish(pipe_.command);
  if (pipe_.command.completionSignal == 0) return;
  publishReadIndex(readIndex_);
  signalCompletion(pipe_);
}

}  // namespace hipshot::emulator
