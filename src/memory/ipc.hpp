// Device memory that is shared between processes.

#pragma once

#include <sys/types.h>

#include "memory/allocations.hpp"

namespace hipshot::memory {

// Names a place in an allocation to other processes. It is laid out as stock's is, so the two
// runtimes can share memory.
struct IpcHandle {
  hsa_amd_ipc_memory_t memory;
  size_t bytes;   // of the allocation
  size_t offset;  // of the place
  pid_t process;
  // Tell apart the allocations that have had the same address.
  std::array<uint32_t, 3> allocationId;
};

bool isExportable(const Allocation& allocation);
IpcHandle exportMemory(const void* pointer);

// Maps the whole allocation for `device` and its peers, and returns the address of the handle's
// place. release() undoes it.
std::byte* importMemory(const IpcHandle& handle, device::Device& device,
                        hipMemPool_t pool = nullptr);

}  // namespace hipshot::memory
