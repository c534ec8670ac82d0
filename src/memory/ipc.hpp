// Device memory that is shared with other processes and devices.

#pragma once

#include <sys/types.h>

#include "memory/allocations.hpp"

namespace hipshot::memory {

// Names an allocation to other processes. Its first four fields are stock's, so the two runtimes
// can share memory from hipMalloc.
struct IpcHandle {
  // In `offset`, it says that the allocation is a pool's block, which lies that far into `memory`.
  // Without it, `offset` is stock's note of the pointer that it was given, and has no effect.
  static constexpr size_t kIsBlock = size_t{1} << 63;

  hsa_amd_ipc_memory_t memory;
  size_t bytes;  // of `memory`
  size_t offset;
  pid_t process;
  uint32_t allocationId;  // tells apart the allocations that have had the same address
  size_t blockBytes;
};

bool isExportable(const Allocation& allocation);

// The handle of the allocation that holds the byte at `pointer`.
IpcHandle exportMemory(const void* pointer);

// A DMA buffer's descriptor, for a range of device memory. The buffer starts where the range's
// allocation, or its mapping of virtual memory, does.
int exportDmaBuffer(const void* pointer, size_t bytes);

// Maps the allocation for `device` and its peers, and returns its start. release() undoes it.
std::byte* importMemory(const IpcHandle& handle, device::Device& device,
                        hipMemPool_t pool = nullptr);

}  // namespace hipshot::memory
