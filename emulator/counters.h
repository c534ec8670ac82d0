// What the emulated GPUs have done so far, for tests that assert counts.
//
//   auto read = reinterpret_cast<decltype(&hipshotEmulatorCounters)>(
//       dlsym(RTLD_DEFAULT, "hipshotEmulatorCounters"));  // null on a real GPU
#pragma once

#include <cstdint>

// Totals over all GPUs and queues of this process, those that ROCr makes for itself included.
// A packet is counted in full before its completion signal changes.
struct HipshotEmulatorCounters {
  std::uint64_t baseDispatches;
  std::uint64_t format3Dispatches;
  std::uint64_t format4Dispatches;
  std::uint64_t barriers;      // barrier-AND, barrier-OR and barrier-value packets
  std::uint64_t otherPackets;  // PM4 buffers that dispatch nothing
  std::uint64_t agentAcquires;
  std::uint64_t agentReleases;
  std::uint64_t systemAcquires;
  std::uint64_t systemReleases;
  std::uint64_t signals;  // AQL packets that carried a completion signal
  // Changes of an AQL doorbell that the emulator saw. A doorbell is a plain store, so rings in
  // quick succession count as one: this is a lower bound.
  std::uint64_t doorbells;
  std::uint64_t sdmaCopies;      // linear and rectangular copy packets
  std::uint64_t dispatchQueues;  // AQL queues that have run a dispatch
  std::uint64_t allocations;     // calls to the driver that allocate or pin memory
  std::uint64_t mappings;        // calls to the driver that map memory to GPUs
  std::uint64_t interrupts;      // AQL packets whose completion signal interrupted the host
  std::uint64_t sdmaBytes;
  std::uint64_t unorderedDispatches;  // packets without the barrier bit
  std::uint64_t pm4Buffers;           // that dispatch kernels
  std::uint64_t pm4Words;             // in those
  std::uint64_t pm4Dispatches;
  std::uint64_t pm4Waits;        // for all earlier dispatches of a buffer
  std::uint64_t rocrDispatches;  // base dispatches of ROCr's own kernels

  // What the process holds now. These also fall.
  std::uint64_t liveAqlQueues;
  std::uint64_t liveSdmaQueues;
  std::uint64_t liveDeviceBytes;  // in the driver's blocks, which ROCr carves up and may cache
  std::uint64_t liveHostBytes;    // the same of system memory, allocated or pinned
  std::uint64_t liveEvents;  // one for each signal that can interrupt, or that ROCr keeps spare
};

// Callable from any thread at any time. All counts are zero until the GPU has been opened.
extern "C" void hipshotEmulatorCounters(HipshotEmulatorCounters* counters);
