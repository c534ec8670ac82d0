#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "machine/clock.hpp"

namespace hipshot::emulator::strict {

// Tells a state that lasts from one that is about to end. It counts only while the emulator runs,
// so that a stopped process loses no patience.
class Patience {
 public:
  void renew() { *this = {}; }

  bool isSpent() {
    constexpr uint64_t kLongestStep = 10'000'000;  // nanoseconds; the scheduler sleeps no longer
    constexpr uint64_t kLimit = 1'000'000'000;
    const uint64_t now = nanosecondsNow();
    waited_ += std::min(now - std::exchange(lastAsked_, now), kLongestStep);
    return waited_ > kLimit;
  }

 private:
  uint64_t lastAsked_ = 0;
  uint64_t waited_ = 0;
};

}  // namespace hipshot::emulator::strict
