#include "graph/exec/learner.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "device/queue_pool.hpp"

namespace hipshot::graph {

using Kind = work::Route::Kind;

bool Learner::suits(const Schedule& schedule, uint8_t homeDevice) {
  // Each timed launch has a signal for each dispatch.
  constexpr size_t kMostVertices = 8192;
  static const bool isOff =
      chosenSetting("HIPSHOT_LEARN", {"on", "off", "1", "0"}).value_or(0) % 2 == 1;
  const auto isOnSideLane = [&](const BatchLayout& batch) {
    return schedule.placements[batch.first].lane.index != 0;
  };
  const auto canBeTimed = [&](const Placement& placement) {
    return placement.kind == Kind::Nothing ||
           ((placement.kind == Kind::Dispatch || placement.kind == Kind::EngineCopy) &&
            placement.lane.device == homeDevice);
  };
  return !isOff && schedule.placements.size() <= kMostVertices &&
         std::ranges::any_of(schedule.batches, isOnSideLane) &&
         std::ranges::all_of(schedule.placements, canBeTimed);
}

bool Learner::beforeLaunch(uint64_t earlierLaunches, const Subject& graph) {
  if (state_ == State::Waiting && (earlierLaunches + 1) % period_ == 0) {
    state_ = State::Timing;
    return true;
  }
  if (state_ != State::Timed && state_ != State::Reading) return false;
  const bool isTimedSchedule = state_ == State::Timed;
  if (!lastSample_.isReached()) {
    state_ = State::Reading;
    return isTimedSchedule;
  }
  read(graph);
  state_ = State::Settled;
  samples_ = {};
  lastSample_ = {};
  timed_.reset();
  return isTimedSchedule || hasLesson();
}

void Learner::afterLaunch(const channel::Point& launch) noexcept {
  if (state_ == State::Timing && ++sampleCount_ == kSamples) {
    state_ = State::Timed;
    lastSample_ = launch;
  }
}

// Without sound timestamps, as under some profilers, there is no lesson.
void Learner::read(const Subject& graph) {
  const auto& [topology, ranks, device] = graph;
  std::array<Timing, kSamples> timings;
  for (size_t sample = 0; sample < kSamples; ++sample) {
    timings[sample].resize(topology.size());
    for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
      if (!wasTimed_[vertex]) continue;
      const hsa_signal_t signal = samples_[sample]->signals()[timed_->placements[vertex].signal];
      hsa_amd_profiling_dispatch_time_t time{};
      if (hsa_amd_profiling_get_dispatch_time(device.agent, signal, &time) != HSA_STATUS_SUCCESS ||
          time.end <= time.start) {
        return;
      }
      timings[sample][vertex] = {time.start, time.end};
    }
  }
  lesson_ = learnFrom(topology, *timed_, timings, ranks, device::QueuePool::lanesPerGraph());
}

void Learner::advise(ScheduleOptions& options) const {
  options.timesDispatches |= state_ == State::Timing;
  if (!lesson_) return;
  options.learntOrder = lesson_->order;
  options.learntLanes = lesson_->lanes;
}

void Learner::noteSchedule(const Schedule& schedule, std::span<const Task> tasks) {
  if (state_ != State::Timing) return;
  timed_ = std::make_unique<const Schedule>(schedule);
  usualWaits_ = schedule.waits.size();
  wasTimed_.resize(tasks.size());
  for (Vertex vertex = 0; vertex < tasks.size(); ++vertex) {
    wasTimed_[vertex] =
        schedule.placements[vertex].kind == Kind::Dispatch && tasks[vertex].isEnabled();
  }
}

// New arguments, and a grid that grows with a sequence, are how programs use a graph from step to
// step. Another kernel, or a grid of quite another size, is other work.
bool Learner::outlasts(const Task& older, const Task& newer) const noexcept {
  constexpr uint64_t kMostGrowth = 4;
  if (state_ == State::Waiting) return true;
  if (older.kernel() != newer.kernel()) return false;
  if (older.kernel() == nullptr) return true;
  const uint64_t before = older.workgroups();
  const uint64_t after = newer.workgroups();
  return std::max(before, after) <= kMostGrowth * std::min(before, after);
}

bool Learner::outlastsToggle(Vertex vertex) const noexcept {
  return state_ == State::Waiting || (state_ != State::Timing && wasTimed_[vertex]);
}

bool Learner::forget() noexcept {
  constexpr uint32_t kLongestPeriod = 1 << 16;
  if (state_ == State::Waiting) return false;
  const bool changesSchedule = hasLesson() || state_ == State::Timing || state_ == State::Timed;
  const uint32_t period = std::min(2 * period_, kLongestPeriod);
  *this = {};
  period_ = period;
  return changesSchedule;
}

}  // namespace hipshot::graph
