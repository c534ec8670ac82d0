// The GPUs of this process.

#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "aql/kernarg_slabs.hpp"
#include "aql/packet.hpp"
#include "base/error.hpp"
#include "device/isa.hpp"
#include "device/raw_memory.hpp"

namespace hipshot::device {

// One GPU. It lives as long as the process, and any thread may use it.
class Device {
 public:
  static constexpr int kMaxDevices = 64;

  Device(int ordinal, hsa_agent_t agent);

  const int ordinal;
  const hsa_agent_t agent;
  const hsa_agent_t nearestCpu;
  const Isa isa;
  const Pools pools;
  const Pools hostPools;   // of the nearest CPU
  const bool hasLargeBar;  // the host can address all of the GPU's memory
  const bool isApu;        // it has no memory of its own
  const uint32_t computeUnits;
  const uint32_t maxGroupBytes;  // LDS per workgroup
  const aql::Scope acquireBetweenKernels;
  const aql::DispatchEncoder encoder;

  // Arguments sit in memory that the GPU caches, so a block that has been used before takes a
  // system acquire. Those of graphs and of cooperative grids are in the GPU's own where the BAR
  // allows it. A thread that writes some calls _mm_sfence(), and someone flushes them before they
  // are launched.
  aql::KernargSlabs graphKernargs;
  void flushGraphKernargs() const;

  // Those that are used once are there too on some GPUs, and otherwise in host memory.
  aql::KernargSlabs& eagerKernargs() {
    return hasEagerKernargsOnDevice_ ? graphKernargs : hostKernargs_;
  }
  void flushEagerKernargs() const {
    if (hasEagerKernargsOnDevice_) flushGraphKernargs();
  }

  // Host memory that the GPU does not cache, for the data of small uploads.
  aql::KernargSlabs uploadSlabs;

  std::atomic<uint32_t> stackBytes = 1024;              // hipLimitStackSize
  std::atomic<size_t> heapBytes = size_t{8} << 20;      // hipLimitMallocHeapSize
  std::atomic<unsigned> flags = hipDeviceScheduleSpin;  // hipSetDeviceFlags
  bool sleepsInWaits() const { return (flags & hipDeviceScheduleBlockingSync) != 0; }

 private:
  void* allocateGraphKernargs(size_t bytes);

  const bool hasEagerKernargsOnDevice_;
  aql::KernargSlabs hostKernargs_;
  volatile uint32_t* hdpFlush_ = nullptr;
  // Device memory, whose read-back follows all earlier BAR writes. It comes with the first
  // arguments there, so that a GPU which others have filled cannot keep HIP from starting.
  std::atomic<std::byte*> flushProbe_ = nullptr;
};

// Every GPU, by ordinal. The first call starts ROCr; without a GPU all throw hipErrorNoDevice.
std::span<Device* const> all();
std::span<const hsa_agent_t> allAgents();
// Whether that has happened, and in this very process.
bool haveStarted();

// Throws hipErrorInvalidDevice for an ordinal that is out of range.
Device& at(int ordinal);

// The one T that a higher layer keeps for a device, built from it on first use and never destroyed.
template <class T>
T& stateOf(Device& device) {
  static constinit std::array<std::atomic<T*>, Device::kMaxDevices> states{};
  static constinit std::mutex making;
  std::atomic<T*>& state = states[device.ordinal];
  if (state.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    const std::scoped_lock lock(making);
    if (state.load() == nullptr) state.store(new T(device));
  }
  return *state.load(std::memory_order_relaxed);
}

}  // namespace hipshot::device
