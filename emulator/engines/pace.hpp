#pragma once

#include <algorithm>
#include <cstdint>

#include "machine/clock.hpp"

namespace hipshot::emulator {

// The timetable of one queue on a slow GPU. Times are in nanoseconds.
//
// The scheduler sleeps until work is due, and for longer than short work takes. So work that has
// been waiting in the ring is timed from when its predecessor was due, and the queue catches up in
// a burst. N pieces of work still never take less than N times the duration.
class Pace {
 public:
  explicit Pace(uint64_t duration) : duration_(duration) {}

  // When the next piece of work may run; zero on a GPU that is not slow. Work whose times the host
  // can read does not catch up.
  uint64_t schedule(bool isTimed) {
    if (duration_ == 0) return 0;
    constexpr uint64_t kMostToCatchUp = 1'000'000;
    const uint64_t earliestStart = nanosecondsNow() - (isTimed || due_ == 0 ? 0 : kMostToCatchUp);
    return due_ = std::max(due_, earliestStart) + duration_;
  }

  // The queue is empty or blocked, so it has nothing to catch up on.
  void rest() { due_ = 0; }

 private:
  const uint64_t duration_;
  uint64_t due_ = 0;
};

}  // namespace hipshot::emulator
