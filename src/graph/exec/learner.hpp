#pragma once

#include <array>
#include <optional>

#include "channel/launch_binding.hpp"
#include "graph/exec/task.hpp"
#include "graph/schedule/lesson.hpp"

namespace hipshot::graph {

// Takes the GPU's timestamps on a few early launches of an exec with forks, and makes a lesson of
// them. It never waits for a launch.
//
// Every process times the same launches of an exec, by count. So ranks whose kernels wait for each
// other learn from one and the same execution, and their orders agree. One that has to learn again
// waits for a round count, so that it times the same launches as another, or much later ones.
//
// Threading: its owner locks.
class Learner {
 public:
  // Whether a graph with that schedule has anything to learn, and HIPSHOT_LEARN lets it. It must be
  // dispatches and copies of one GPU, since the host and events can stall a launch in ways that
  // timestamps do not show.
  static bool suits(const Schedule& schedule, uint8_t homeDevice);

  struct Subject {
    const Topology& topology;
    std::span<const int8_t> ranks;  // as ScheduleOptions has them
    const device::Device& device;
  };

  bool isWaiting() const { return state_ == State::Waiting; }
  // Until then, each launch must call the next three.
  bool isSettled() const { return state_ == State::Settled; }
  // Returns whether the launch needs a new schedule.
  bool beforeLaunch(uint64_t earlierLaunches, const Subject& graph);
  // Where the launch is to leave its signals, or null if it is not timed.
  Ref<const channel::LaunchBinding>* signalsToKeep() {
    return state_ == State::Timing ? &samples_[sampleCount_] : nullptr;
  }
  void afterLaunch(const channel::Point& launch) noexcept;

  // For each new schedule.
  void advise(ScheduleOptions& options) const;
  void noteSchedule(const Schedule& schedule, std::span<const Task> tasks);
  bool hasLesson() const { return lesson_.has_value(); }
  // For a lesson whose schedule turns out to have more waits than the first.
  bool isWorse(const Schedule& schedule) const {
    return lesson_ && schedule.waits.size() > usualWaits_;
  }
  void dropLesson() noexcept { lesson_.reset(); }

  // Whether what it has seen still holds once the vertex's task has changed so, or been toggled.
  bool outlasts(const Task& older, const Task& newer) const noexcept;
  bool outlastsToggle(Vertex vertex) const noexcept;
  // It starts again, each time up to twice as many launches later. Returns whether the schedule has
  // to change.
  bool forget() noexcept;

 private:
  static constexpr uint32_t kFirstPeriod = 4;
  static constexpr size_t kSamples = 3;

  enum class State : uint8_t {
    Waiting,  // for the exec to be launched often enough
    Timing,
    Timed,    // The graph still has the schedule that times.
    Reading,  // It has its usual one again, until the timed launches have finished.
    Settled,
  };

  void read(const Subject& graph);

  State state_ = State::Waiting;
  uint32_t period_ = kFirstPeriod;  // Timing begins with a launch whose number this divides.
  size_t sampleCount_ = 0;
  std::array<Ref<const channel::LaunchBinding>, kSamples> samples_;
  channel::Point lastSample_;
  std::unique_ptr<const Schedule> timed_;
  std::vector<bool> wasTimed_;  // by vertex
  size_t usualWaits_ = 0;
  std::optional<Lesson> lesson_;
};

}  // namespace hipshot::graph
