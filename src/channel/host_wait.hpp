// What the host does while, and after, it waits for the GPU.

#pragma once

#include <emmintrin.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

#include "device/fault.hpp"

namespace hipshot::channel {

// Counts the times that the host has learnt of finished work. It may then rewrite memory that a GPU
// has cached, so work that finds a new count acquires at system scope.
inline constinit std::atomic<uint64_t> hostObservations = 0;

// Passes on the answer to "has it finished?", and fails once a GPU has faulted.
inline bool observe(bool finished) {
  device::throwIfFaulted();
  if (finished) hostObservations.fetch_add(1, std::memory_order_relaxed);
  return finished;
}

// Paces a loop that waits: it spins, and then yields.
class Backoff {
 public:
  void pause() {
    if (++rounds_ < kSpins) {
      _mm_pause();
    } else {
      sched_yield();
    }
  }

  // Whether the wait is long enough to be worth a sleep.
  bool hasLasted() const { return rounds_ >= kSpins + kYields; }

  // The limit of the next sleep. A fault wakes nobody, and a packet that should can be stuck behind
  // later work, so no sleep is much longer than the wait so far.
  std::chrono::milliseconds nextSleep() {
    return std::exchange(sleep_, std::min(3 * sleep_, kLongestSleep));
  }

 private:
  static constexpr uint64_t kSpins = 128;
  static constexpr uint64_t kYields = 64;
  static constexpr std::chrono::milliseconds kLongestSleep{500};

  uint64_t rounds_ = 0;
  std::chrono::milliseconds sleep_{2};
};

}  // namespace hipshot::channel
