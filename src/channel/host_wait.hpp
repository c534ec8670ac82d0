// What the host does while, and after, it waits for the GPU.

#pragma once

#include <emmintrin.h>
#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#include "device/device.hpp"

namespace hipshot::channel {

// Counts the times that the host has learnt of finished work. It may then rewrite memory that a GPU
// has cached, so a dispatch that finds a new count acquires at system scope.
inline constinit std::atomic<uint64_t> hostObservations = 0;

// Passes on the answer to "has it finished?", and fails once a GPU has faulted.
inline bool observe(bool finished) {
  device::throwIfFaulted();
  if (finished) hostObservations.fetch_add(1, std::memory_order_relaxed);
  return finished;
}

// Paces a polling loop: it spins, then yields, and in the end sleeps if it may.
class Backoff {
 public:
  explicit Backoff(bool maySleep) : maySleep_(maySleep) {}

  void pause() {
    ++rounds_;
    if (rounds_ < kSpins) {
      _mm_pause();
    } else if (rounds_ < kSpins + kYields || !maySleep_) {
      sched_yield();
    } else {
      nap();
    }
  }

  static void nap() { usleep(kNapMicroseconds); }

 private:
  static constexpr useconds_t kNapMicroseconds = 50;
  static constexpr uint64_t kSpins = 128;
  static constexpr uint64_t kYields = 256;

  bool maySleep_;
  uint64_t rounds_ = 0;
};

}  // namespace hipshot::channel
