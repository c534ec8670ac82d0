// How a channel reaches the work that the host does in its order. src/host implements it.

#pragma once

#include <array>
#include <atomic>

#include "work/work.hpp"

namespace hipshot::channel {

class Channel;

// So many of a channel's host steps can run at once. The steps of one host lane run in order.
inline constexpr uint8_t kHostLanes = 4;

struct HostStep {
  Ref<const work::Work> work;  // null for a node that is disabled
  // Starts the work on another thread, which calls client.finishHostStep(lane) in the end. All work
  // before it has finished, and is visible to the host.
  void (*start)(Ref<const work::Work> work, Channel& client, uint8_t lane) = nullptr;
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

// Runs the host steps at the front of a channel's backlog.
//
// Threading: its channel's lock guards it.
class HostStepRunner {
 public:
  explicit HostStepRunner(Channel& channel) : channel_(channel) {}

  // Starts the step, and returns true once it has finished.
  bool attempt(const HostStep& step, uint8_t lane) noexcept {
    State& state = states_[lane];
    if (state == State::Running) return false;
    if (std::exchange(state, State::Idle) == State::Finished) return true;
    try {
      step.start(step.work, channel_, lane);
      state = State::Running;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the pump tries again.
    }
    return false;
  }

  void finish(uint8_t lane) { states_[lane] = State::Finished; }

 private:
  enum class State : uint8_t { Idle, Running, Finished };

  Channel& channel_;
  std::array<State, kHostLanes> states_{};
};

}  // namespace hipshot::channel
