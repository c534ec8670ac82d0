#pragma once

#include <hsa/amd_hsa_signal.h>

#include <atomic>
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
  void arm() const { std::atomic_ref(*word()).store(1, std::memory_order_relaxed); }

  // Lets it live on without an owner.
  void abandon() { handle_ = {}; }

 private:
  hsa_signal_t handle_{};
};

}  // namespace hipshot::aql
