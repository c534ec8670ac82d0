// Memory from ROCr, entered in the table of allocations. No size is zero.

#pragma once

#include "memory/allocations.hpp"

namespace hipshot::memory {

// Of the rows of pitched memory.
inline constexpr size_t kPitchAlignment = 256;

// Flags for host memory that no GPU caches. ROCm 6 has none.
#if HIP_VERSION_MAJOR >= 7
inline constexpr unsigned kHostMallocUncached = hipHostMallocUncached;
inline constexpr unsigned kHostRegisterUncached = hipExtHostRegisterUncached;
#else
inline constexpr unsigned kHostMallocUncached = 0;
inline constexpr unsigned kHostRegisterUncached = 0;
#endif

// Plain device memory that is not in the table, for a pool to cut blocks from.
device::RawMemory allocateSegment(const device::Device& device, size_t bytes);

// `flags` is one of hipDeviceMallocDefault, Finegrained, Uncached and Contiguous.
Allocation& allocateOnDevice(Kind kind, device::Device& device, size_t bytes, unsigned flags = 0);

// Near `device`. It is coherent at every access unless `flags` has hipHostMallocNonCoherent.
Allocation& allocateOnHost(Kind kind, device::Device& device, size_t bytes, unsigned flags = 0);

// Shared virtual memory, or where the driver has none, coherent memory on the host.
Allocation& allocateManaged(device::Device& device, size_t bytes);

Allocation& registerHostMemory(device::Device& device, void* address, size_t bytes, unsigned flags);

// Undoes any of those that give an Allocation, or an import. No GPU may be using the memory.
void release(const Allocation& allocation);

size_t availableBytes(const device::Device& device);
size_t totalBytes(const device::Device& device);

}  // namespace hipshot::memory
