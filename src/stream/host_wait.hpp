// What the host does while, and after, it waits for the GPU.

#pragma once

#include <immintrin.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <thread>

#include "device/device.hpp"

namespace hipshot::stream {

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
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(kNap);
    }
  }

  static constexpr std::chrono::microseconds kNap{50};

 private:
  static constexpr uint64_t kSpins = 128;
  static constexpr uint64_t kYields = 256;

  bool maySleep_;
  uint64_t rounds_ = 0;
};

}  // namespace hipshot::stream
