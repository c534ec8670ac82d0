// Where in ROCr each kind of device memory comes from.

#pragma once

#include "base/hip.hpp"
#include "device/raw_memory.hpp"

namespace hipshot::memory {

struct Source {
  hsa_amd_memory_pool_t pool;
  uint32_t flags = 0;  // ROCr's
};

inline hsa_amd_memory_pool_t either(hsa_amd_memory_pool_t preferred, hsa_amd_memory_pool_t other) {
  return preferred.handle != 0 ? preferred : other;
}

// HSA_AMD_MEMORY_POOL_UNCACHED_FLAG. ROCm 6's ROCr has no such flag, and ignores the bit.
inline constexpr uint32_t kRocrUncached = 1U << 3;

// `flags` is one of hipDeviceMallocDefault, Finegrained, Uncached and Contiguous.
inline Source sourceFor(const device::Pools& pools, unsigned flags) {
  const hsa_amd_memory_pool_t fineGrained = either(pools.fineGrained, pools.coarseGrained);
  if (flags == hipDeviceMallocDefault) return {pools.coarseGrained};
  if (flags == hipDeviceMallocFinegrained) return {fineGrained};
  // Contiguous memory is uncached too, as on stock. gfx12.0 has no pool for that, but a flag.
  uint32_t rocrFlags = pools.extendedScope.handle != 0 ? 0 : kRocrUncached;
  if (flags == hipDeviceMallocContiguous) rocrFlags |= HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG;
  return {either(pools.extendedScope, fineGrained), rocrFlags};
}

}  // namespace hipshot::memory
