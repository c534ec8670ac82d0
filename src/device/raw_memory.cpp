#include "device/raw_memory.hpp"

#include <mutex>
#include <vector>

#include "base/utility.hpp"

namespace hipshot::device {
namespace {

struct Trimmers {
  std::mutex mutex;
  std::vector<Trimmer> all;
};

std::vector<Trimmer> allTrimmers() {
  auto& trimmers = immortal<Trimmers>();
  const std::scoped_lock lock(trimmers.mutex);
  return trimmers.all;
}

}  // namespace

void addTrimmer(Trimmer trimmer) {
  auto& trimmers = immortal<Trimmers>();
  const std::scoped_lock lock(trimmers.mutex);
  trimmers.all.push_back(trimmer);
}

void runTrimmers() {
  for (const Trimmer trim : allTrimmers()) trim();
}

Pools Pools::of(hsa_agent_t agent) {
  std::vector<hsa_amd_memory_pool_t> all;
  check(hsa_amd_agent_iterate_memory_pools(agent, appendTo<decltype(all)>, &all),
        "list memory pools");
  Pools pools;
  for (const hsa_amd_memory_pool_t pool : all) {
    if (poolInfo<hsa_amd_segment_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) !=
        HSA_AMD_SEGMENT_GLOBAL) {
      continue;
    }
    const auto flags = poolInfo<uint32_t>(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS);
    if ((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT) != 0) {
      pools.kernarg = pool;
    } else if ((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED) != 0) {
      pools.extendedScope = pool;
    } else if ((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED) != 0) {
      pools.fineGrained = pool;
    } else if ((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) != 0) {
      pools.coarseGrained = pool;
    }
  }
  return pools;
}

bool canReach(hsa_agent_t agent, hsa_amd_memory_pool_t pool) {
  hsa_amd_memory_pool_access_t access{};
  check(hsa_amd_agent_memory_pool_get_info(agent, pool, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS,
                                           &access),
        "query access to a memory pool");
  return access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED;
}

RawMemory allocateRaw(hsa_amd_memory_pool_t pool, size_t bytes,
                      std::span<const hsa_agent_t> visitors, uint32_t flags) {
  void* address = nullptr;
  check(trimmingIfShort([&] { return hsa_amd_memory_pool_allocate(pool, bytes, flags, &address); }),
        "allocate memory");
  RawMemory memory(static_cast<std::byte*>(address));
  if (!visitors.empty()) {
    check(hsa_amd_agents_allow_access(visitors.size(), visitors.data(), nullptr, address),
          "map memory to a GPU");
  }
  return memory;
}

}  // namespace hipshot::device
