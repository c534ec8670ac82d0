#pragma once

#include <emmintrin.h>
#include <sched.h>

#include <atomic>
#include <mutex>

namespace hipshot {

// Guards short sections of hot paths. Unlocking is a plain store, where a mutex's locked
// instruction would wait for the packets just written to leave the core.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
      for (int spins = 0; held_.load(std::memory_order_relaxed); ++spins) {
        if (spins < kSpinsBeforeYield) {
          _mm_pause();
        } else {
          sched_yield();
        }
      }
    }
  }

  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  static constexpr int kSpinsBeforeYield = 64;
  std::atomic<bool> held_ = false;
};

}  // namespace hipshot
