#include "engines/aql_queue.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace hipshot::emulator {

std::string AqlQueue::position() const { return fmt::format("packet {}", readIndex_); }

Activity AqlQueue::advance(Turn turn) {
  noticeDoorbell();
  const Activity ofOthers = runThoseSetAside(turn.instructions);
  Activity activity = Activity::Idle;
  for (unsigned retired = 1; stage_ == Stage::Running || tryToBegin(); ++retired) {
    const Command& command = pipe_->command;
    const bool runsKernel = command.action == Command::Action::RunKernel;
    if (runsKernel || pipe_->due != 0) publishReadIndex(readIndex_);
    if (command.isDispatch()) {
      if (const auto unfinished = runDispatch(*pipe_, turn.instructions)) {
        // The delay of a slow GPU is its pace, and no time in which others could run.
        if (*unfinished == Activity::Delayed || !gpu_.product.isRdna() || command.usesScratch() ||
            setAside_.size() + 1 == kMostRunning) {
          return std::max(*unfinished, ofOthers);
        }
        setAside();
        return Activity::Busy;
      }
    }
    moveOn();
    complete(*pipe_);
    activity = runsKernel || retired == turn.packets ? Activity::Busy : Activity::Drained;
    if (activity == Activity::Busy) break;
  }
  publishReadIndex(readIndex_);
  return std::max(activity, ofOthers);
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
  Command& command = pipe_->command;
  if (!buffer_) {
    if (!awake_ || isReturningScratch()) return false;
    if (packetType(loadAcquire(slot(readIndex_).header)) == HSA_PACKET_TYPE_INVALID) {
      awake_ = readIndex_ < announcedEnd_;
      return false;
    }
    decode(slot(readIndex_), gpu_, command);
    if (command.action == Command::Action::RunBuffer) buffer_.emplace(command);
  }
  if (buffer_ && !buffer_->readStep(gpu_, command)) buffer_.reset();
  return true;
}

bool AqlQueue::tryToBegin() {
  if (stage_ == Stage::Unread) {
    if (!fetch()) return false;
    stage_ = Stage::Blocked;
  }
  const Command& command = pipe_->command;
  if (!setAside_.empty() && (command.hasBarrierBit || command.usesScratch())) return false;
  if (!holds(command.condition, gpu_)) return false;
  if (command.usesScratch() && !tryToGetScratch(command, readIndex_)) return false;
  stage_ = Stage::Running;
  begin(*pipe_, readIndex_);
  return true;
}

Activity AqlQueue::runThoseSetAside(uint64_t instructions) {
  Activity activity = Activity::Idle;
  for (auto pipe = setAside_.begin(); pipe != setAside_.end();) {
    const std::optional<Activity> unfinished = runDispatch(**pipe, instructions);
    activity = std::max(activity, unfinished.value_or(Activity::Busy));
    if (unfinished) {
      ++pipe;
    } else {
      complete(**pipe);
      sparePipes_.push_back(std::move(*pipe));
      pipe = setAside_.erase(pipe);
    }
  }
  return activity;
}

void AqlQueue::setAside() {
  if (sparePipes_.empty()) sparePipes_.push_back(std::make_unique<Pipe>(gpu_));
  setAside_.push_back(std::exchange(pipe_, std::move(sparePipes_.back())));
  sparePipes_.pop_back();
  moveOn();
}

void AqlQueue::moveOn() {
  if (!buffer_) storeRelease(slot(readIndex_++).header, HSA_PACKET_TYPE_INVALID);
  stage_ = Stage::Unread;
}

void AqlQueue::complete(const Pipe& pipe) {
  finish(pipe.command);
  if (pipe.command.completionSignal == 0) return;
  publishReadIndex(readIndex_);
  signalCompletion(pipe);
}

}  // namespace hipshot::emulator
