#include "device/device.hpp"

#include <vector>

#include "base/observers.hpp"
#include "device/format_cache.hpp"
#include "device/quirks.hpp"

namespace hipshot::device {
namespace {

uint32_t groupSegmentBytes(hsa_agent_t gpu) {
  std::vector<hsa_amd_memory_pool_t> pools;
  check(hsa_amd_agent_iterate_memory_pools(gpu, appendTo<decltype(pools)>, &pools),
        "list memory pools");
  for (const hsa_amd_memory_pool_t pool : pools) {
    if (poolInfo<hsa_amd_segment_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT) ==
        HSA_AMD_SEGMENT_GROUP) {
      return poolInfo<size_t>(pool, HSA_AMD_MEMORY_POOL_INFO_SIZE);
    }
  }
  return 0;
}

void* allocateKernargs(const Device& device, hsa_amd_memory_pool_t pool, size_t bytes) {
  const bool isOwn = pool.handle == device.pools.coarseGrained.handle;
  return allocateRaw(pool, bytes, {&device.agent, isOwn ? 0U : 1U}, kernargMemoryFlags(device.isa))
      .release();
}

aql::KernargSlabs::Source slabsFrom(const Device& device, hsa_amd_memory_pool_t pool) {
  return {[&device, pool](size_t bytes) { return allocateKernargs(device, pool, bytes); },
          FreeRawMemory{}, true};
}

bool isApu(hsa_agent_t gpu) {
  auto traits = agentInfo<std::array<uint8_t, 8>>(gpu, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
  return hsa_flag_isset64(traits.data(), HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU);
}

aql::DispatchEncoder makeEncoder(const Device& device) {
  const std::optional<aql::DispatchFormat> forced = forcedDispatchFormat();
  // A tool would pass over packets of a format that it does not know.
  const aql::DispatchFormat format =
      forced ? *forced
             : defaultDispatchFormat(device.isa, !isObservedBy(Observer::Tool) &&
                                                     cachedFormat4Support(device.agent) == true);
  if (format != aql::DispatchFormat::Ext4) return {format, nullptr};
  // One descriptor of defaults serves every dispatch, for the life of the process.
  void* memory = allocateKernargs(device, device.hostPools.kernarg, sizeof(aql::LaunchDescriptor));
  return {format, new (memory) aql::LaunchDescriptor};
}

}  // namespace

Device::Device(int ordinal, hsa_agent_t agent)
    : ordinal(ordinal),
      agent(agent),
      nearestCpu(agentInfo<hsa_agent_t>(agent, HSA_AMD_AGENT_INFO_NEAREST_CPU)),
      isa(Isa::of(agent)),
      pools(Pools::of(agent)),
      hostPools(Pools::of(nearestCpu)),
      hasLargeBar(canReach(nearestCpu, pools.coarseGrained)),
      isApu(device::isApu(agent)),
      computeUnits(agentInfo<uint32_t>(agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)),
      maxGroupBytes(groupSegmentBytes(agent)),
      acquireBetweenKernels(device::acquireBetweenKernels(isa)),
      encoder(makeEncoder(*this)),
      graphKernargs(
          {[this](size_t bytes) { return allocateGraphKernargs(bytes); }, FreeRawMemory{}, true}),
      uploadSlabs(slabsFrom(*this, hostPools.kernarg)),
      hasEagerKernargsOnDevice_(hasLargeBar && wantsEagerKernargsOnDevice(isa)),
      hostKernargs_(slabsFrom(*this, hostPools.coarseGrained)) {
  if (hasLargeBar && hasUsableHdpFlush(isa)) {
    hdpFlush_ =
        agentInfo<hsa_amd_hdp_flush_t>(agent, HSA_AMD_AGENT_INFO_HDP_FLUSH).HDP_MEM_FLUSH_CNTL;
  }
}

// It runs under the slabs' lock.
void* Device::allocateGraphKernargs(size_t bytes) {
  if (!hasLargeBar) return allocateKernargs(*this, hostPools.coarseGrained, bytes);
  if (flushProbe_ == nullptr) flushProbe_ = allocateRaw(pools.coarseGrained, 1).release();
  return allocateKernargs(*this, pools.coarseGrained, bytes);
}

// Writes through the BAR are posted: they can still be on their way when the GPU starts. A read
// from the same device cannot pass them. The flush register itself is never read: Linux's driver
// has found that to cause trouble on some machines.
void Device::flushGraphKernargs() const {
  // Any number of threads may be here, so the accesses are atomic as well as volatile.
  volatile auto* probe = reinterpret_cast<uint8_t*>(flushProbe_.load());
  if (probe == nullptr) return;
  _mm_sfence();
  __atomic_store_n(probe, 0, __ATOMIC_RELAXED);
  if (hdpFlush_ != nullptr) {
    _mm_sfence();
    __atomic_store_n(hdpFlush_, 1, __ATOMIC_RELAXED);
  }
  _mm_mfence();
  __atomic_load_n(probe, __ATOMIC_RELAXED);
}

}  // namespace hipshot::device
