#pragma once

#include <emmintrin.h>

#include <atomic>
#include <mutex>

#include "base/futex.hpp"

namespace hipshot {

// A mutex for hot paths. Unlocking is a plain store, where std::mutex has a locked instruction that
// would wait for the packets just written to leave the core.
//
// A thread that cannot have it soon sleeps. Without that instruction, the holder can miss a thread
// that is just falling asleep, so each sleep is short.
class FastMutex {
 public:
  void lock() {
    if (held_.exchange(1, std::memory_order_acquire) != 0) [[unlikely]] {
      waitAndLock();
    }
  }

  bool try_lock() {  // NOLINT(readability-identifier-naming): std::unique_lock calls it.
    return held_.load(std::memory_order_relaxed) == 0 &&
           held_.exchange(1, std::memory_order_acquire) == 0;
  }

  void unlock() {
    // The next holder may destroy the mutex, so nothing of it is read after the store.
    const bool hasSleepers = sleepers_.load(std::memory_order_relaxed) != 0;
    held_.store(0, std::memory_order_release);
    if (hasSleepers) [[unlikely]] {
      futex::wake(held_, 1);
    }
  }

 private:
  static constexpr int kSpins = 256;
  static constexpr std::chrono::milliseconds kLongestSleep{1};

  [[gnu::noinline]] void waitAndLock() {
    for (int spins = 0; spins < kSpins; ++spins, _mm_pause()) {
      if (try_lock()) return;
    }
    ++sleepers_;
    while (!try_lock()) futex::sleepWhile(held_, 1, kLongestSleep);
    --sleepers_;
  }

  std::atomic<uint32_t> held_ = 0;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace hipshot
