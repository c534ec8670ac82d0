// How a channel reaches the work that the host does in its order. src/host implements it.

#pragma once

#include <atomic>

#include "work/work.hpp"

namespace hipshot::channel {

class Channel;

struct HostStep {
  Ref<const work::Work> work;  // null for a node that is disabled
  // Starts the work on another thread, which calls Channel::finishHostStep() in the end. All work
  // before it has finished, and is visible to the host.
  void (*start)(Ref<const work::Work> work, Channel& client) = nullptr;
};

// The channel whose host step this thread is running.
inline constinit thread_local const Channel* servedChannel = nullptr;

// Counts among the host steps of the process that have been submitted and have not finished.
class PendingHostStep {
 public:
  static bool any() { return count.load() != 0; }

  PendingHostStep() { ++count; }
  PendingHostStep(const PendingHostStep&) = delete;
  PendingHostStep& operator=(const PendingHostStep&) = delete;
  ~PendingHostStep() { --count; }

 private:
  static inline constinit std::atomic<size_t> count = 0;
};

// Runs the host step at the front of a channel's backlog.
//
// Threading: its channel's lock guards it.
class HostStepRunner {
 public:
  explicit HostStepRunner(Channel& channel) : channel_(channel) {}

  // Starts the step, and returns true once it has finished.
  bool attempt(const HostStep& step) noexcept {
    if (state_ == State::Running) return false;
    if (std::exchange(state_, State::Idle) == State::Finished) return true;
    try {
      step.start(step.work, channel_);
      state_ = State::Running;
    } catch (
        const std::exception&) {  // NOLINT(bugprone-empty-catch): the pump's timer tries again.
    }
    return false;
  }

  void finish() { state_ = State::Finished; }

 private:
  enum class State : uint8_t { Idle, Running, Finished };

  Channel& channel_;
  State state_ = State::Idle;
};

}  // namespace hipshot::channel
