#pragma once

#include <hsa/amd_hsa_signal.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <utility>

#include "base/hsa.hpp"

namespace hipshot::aql {

// An owned HSA signal. A packet decrements its completion signal after its release fence.
class Signal {
 public:
  enum class Kind {
    Polled,     // costs the GPU one memory write
    Interrupt,  // also wakes a thread that sleeps in hsa_signal_wait
  };

  Signal() = default;  // owns none
  explicit Signal(int64_t initial, Kind kind = Kind::Polled) {
    const uint64_t attributes = kind == Kind::Polled ? HSA_AMD_SIGNAL_AMD_GPU_ONLY : 0;
    check(hsa_amd_signal_create(initial, 0, nullptr, attributes, &handle_), "create a signal");
  }
  Signal(Signal&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Signal& operator=(Signal&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Signal() {
    if (handle_.handle != 0) hsa_signal_destroy(handle_);
  }

  hsa_signal_t handle() const { return handle_; }
  // Where its value lies, for the host and for GPUs.
  int64_t* word() const {
    return const_cast<int64_t*>(&reinterpret_cast<amd_signal_t*>(handle_.handle)->value);
  }
  int64_t value() const { return std::atomic_ref(*word()).load(std::memory_order_acquire); }

  // Makes waiters wait for one completion. No packet in flight may refer to the signal: a waiter
  // that had not yet seen the zero would hang.
  void arm(int64_t value = 1) const {
    std::atomic_ref(*word()).store(value, std::memory_order_relaxed);
  }

  // Returns once its value is not `seen`, or after about `limit`. It must be an interrupt signal.
  void sleepWhile(int64_t seen, std::chrono::duration<double> limit) const {
    const double ticks = limit.count() * static_cast<double>(systemTicksPerSecond());
    hsa_signal_wait_scacquire(handle_, HSA_SIGNAL_CONDITION_NE, seen, static_cast<uint64_t>(ticks),
                              HSA_WAIT_STATE_BLOCKED);
  }

 private:
  hsa_signal_t handle_{};
};

}  // namespace hipshot::aql
