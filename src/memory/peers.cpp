#include "memory/peers.hpp"

#include <mutex>
#include <vector>

namespace hipshot::memory {
namespace {

// By owner.
constinit std::array<std::atomic<uint64_t>, device::Device::kMaxDevices> enabledVisitors{};

// ROCr maps only whole allocations of its own pools.
bool isMappable(const Allocation& allocation) {
  return allocation.kind == Kind::Device || allocation.kind == Kind::Array ||
         allocation.kind == Kind::StreamOrdered;
}

void map(Allocation& allocation, uint64_t visitors) {
  if ((visitors & ~allocation.peers) == 0) return;
  static constinit std::mutex mapping;
  const std::scoped_lock lock(mapping);
  visitors |= allocation.peers;  // ROCr unmaps it for those that are not named again.
  std::vector<hsa_agent_t> agents;
  for (const device::Device* device : device::all()) {
    if ((visitors & bitOf(*device)) != 0) agents.push_back(device->agent);
  }
  check(hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, allocation.address),
        "map memory for a peer");
  allocation.peers = visitors;
}

}  // namespace

bool canVisit(const device::Device& visitor, const device::Device& owner) {
  return &visitor != &owner && device::canReach(visitor.agent, owner.pools.coarseGrained);
}

bool mapForPeer(Allocation& allocation, const device::Device& visitor) {
  if ((allocation.peers & bitOf(visitor)) != 0) return true;
  if (!isMappable(allocation) || !canVisit(visitor, *allocation.device)) return false;
  map(allocation, bitOf(visitor));
  return true;
}

// The bit is set first, so that memory allocated meanwhile is mapped by one side or the other.
bool enablePeerAccess(const device::Device& visitor, const device::Device& owner) {
  if ((enabledVisitors[owner.ordinal].fetch_or(bitOf(visitor)) & bitOf(visitor)) != 0) return false;
  try {
    forEachAllocation([&](Allocation& allocation) {
      if (allocation.device == &owner && isMappable(allocation)) map(allocation, bitOf(visitor));
    });
  } catch (...) {
    disablePeerAccess(visitor, owner);
    throw;
  }
  return true;
}

bool disablePeerAccess(const device::Device& visitor, const device::Device& owner) {
  return (enabledVisitors[owner.ordinal].fetch_and(~bitOf(visitor)) & bitOf(visitor)) != 0;
}

void mapForEnabledPeers(Allocation& allocation) {
  map(allocation, enabledVisitors[allocation.device->ordinal]);
}

}  // namespace hipshot::memory
