#include "memory/allocator.hpp"

#include "memory/external.hpp"
#include "memory/peers.hpp"
#include "memory/source.hpp"
#include "memory/svm.hpp"

namespace hipshot::memory {
namespace {

hsa_amd_memory_pool_t coherentPool(const device::Pools& pools, bool isUncached) {
  return isUncached ? either(pools.extendedScope, pools.fineGrained) : pools.fineGrained;
}

// ROCr rounds sizes up before it checks them, so the largest would wrap.
void requireRoom(hsa_amd_memory_pool_t pool, size_t bytes) {
  require(bytes <= poolInfo<size_t>(pool, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE),
          hipErrorOutOfMemory, "the size is more than the memory there is");
}

Allocation& adopt(device::RawMemory memory, Description description) {
  description.address = memory.get();
  Allocation& allocation = enter(description);
  std::ignore = memory.release();
  return allocation;
}

}  // namespace

device::RawMemory allocateSegment(const device::Device& device, size_t bytes) {
  requireRoom(device.pools.coarseGrained, bytes);
  return device::allocateRaw(device.pools.coarseGrained, bytes);
}

Allocation& allocateOnDevice(Kind kind, device::Device& device, size_t bytes, unsigned flags) {
  const Source source = sourceFor(device.pools, flags);
  requireRoom(source.pool, bytes);
  Allocation& allocation = adopt(device::allocateRaw(source.pool, bytes, {}, source.flags),
                                 {.kind = kind, .device = &device, .bytes = bytes, .flags = flags});
  try {
    mapForEnabledPeers(allocation);
  } catch (...) {
    release(allocation);
    throw;
  }
  return allocation;
}

Allocation& allocateOnHost(Kind kind, device::Device& device, size_t bytes, unsigned flags) {
  const device::Pools& pools = device.hostPools;
  const hsa_amd_memory_pool_t pool = (flags & hipHostMallocNonCoherent) != 0
                                         ? either(pools.coarseGrained, pools.fineGrained)
                                         : coherentPool(pools, (flags & kHostMallocUncached) != 0);
  requireRoom(pool, bytes);
  return adopt(device::allocateRaw(pool, bytes, device::allAgents()),
               {.kind = kind, .device = &device, .bytes = bytes, .flags = flags});
}

Allocation& allocateManaged(device::Device& device, size_t bytes) {
  if (!svm::isSupported()) return allocateOnHost(Kind::Managed, device, bytes);
  std::byte* const address = svm::allocate(bytes);
  try {
    return enter({Kind::Managed, &device, address, bytes});
  } catch (...) {
    svm::release(address, bytes);
    throw;
  }
}

Allocation& registerHostMemory(device::Device& device, void* address, size_t bytes,
                               unsigned flags) {
  const hsa_amd_memory_pool_t pool =
      coherentPool(device.hostPools, (flags & kHostRegisterUncached) != 0);
  void* forGpus = nullptr;
  require(bytes <= poolInfo<size_t>(pool, HSA_AMD_MEMORY_POOL_INFO_ALLOC_MAX_SIZE) &&
              hsa_amd_memory_lock_to_pool(address, bytes, nullptr, 0, pool, 0, &forGpus) ==
                  HSA_STATUS_SUCCESS,
          "the range cannot be pinned");
  try {
    return enter({Kind::Registered, &device, static_cast<std::byte*>(forGpus), bytes,
                  static_cast<std::byte*>(address), flags});
  } catch (...) {
    hsa_amd_memory_unlock(address);
    throw;
  }
}

// The entry goes first, since another thread may be given the same address at once.
void release(const Allocation& allocation) {
  const Kind kind = allocation.kind;
  std::byte* const address = allocation.cpuAddress() - allocation.importOffset;
  const size_t bytes = allocation.bytes;
  remove(allocation);
  if (kind == Kind::Managed && svm::isSupported()) return svm::release(address, bytes);
  switch (kind) {
    case Kind::Registered: return check(hsa_amd_memory_unlock(address), "unpin memory");
    case Kind::Imported: return check(hsa_amd_ipc_memory_detach(address), "unmap shared memory");
    case Kind::External: return unmapExternal(address);
    default: return check(hsa_amd_memory_pool_free(address), "release memory");
  }
}

size_t availableBytes(const device::Device& device) {
  return agentInfo<uint64_t>(device.agent, HSA_AMD_AGENT_INFO_MEMORY_AVAIL);
}

size_t totalBytes(const device::Device& device) {
  return poolInfo<size_t>(device.pools.coarseGrained, HSA_AMD_MEMORY_POOL_INFO_SIZE);
}

}  // namespace hipshot::memory
