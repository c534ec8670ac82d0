#include "memory/peers.hpp"

#include <mutex>
#include <vector>

namespace hipshot::memory {
namespace {

using device::DeviceSet;

// By owner.
constinit std::array<device::SharedDeviceSet, device::Device::kMaxDevices> enabledVisitors{};

// ROCr maps only what comes from its own pools.
bool isMappable(const Allocation& allocation) {
  return allocation.kind == Kind::Device || allocation.kind == Kind::Array ||
         allocation.kind == Kind::StreamOrdered;
}

void map(Allocation& part, DeviceSet visitors) {
  Allocation& allocation = part.whole();
  if ((visitors - allocation.peers.load()).isEmpty()) return;
  static constinit std::mutex mapping;
  const std::scoped_lock lock(mapping);
  visitors |= allocation.peers.load();  // ROCr unmaps it for those that are not named again.
  std::vector<hsa_agent_t> agents;
  for (const device::Device& visitor : visitors) agents.push_back(visitor.agent);
  check(hsa_amd_agents_allow_access(agents.size(), agents.data(), nullptr, allocation.address),
        "map memory for a peer");
  allocation.peers.add(visitors);
}

}  // namespace

bool canVisit(const device::Device& visitor, const device::Device& owner) {
  return &visitor != &owner && device::canReach(visitor.agent, owner.pools.coarseGrained);
}

bool mapForPeer(Allocation& allocation, const device::Device& visitor) {
  if (allocation.whole().peers.has(visitor)) return true;
  if (!isMappable(allocation) || !canVisit(visitor, *allocation.device)) return false;
  map(allocation, DeviceSet::of(visitor));
  return true;
}

// The visitor is added first, so that memory allocated meanwhile is mapped by one side or the
// other.
bool enablePeerAccess(const device::Device& visitor, const device::Device& owner) {
  const DeviceSet added = DeviceSet::of(visitor);
  if (enabledVisitors[owner.ordinal].add(added).has(visitor)) return false;
  try {
    forEachAllocation([&](Allocation& allocation) {
      if (allocation.device == &owner && isMappable(allocation)) map(allocation, added);
    });
  } catch (...) {
    disablePeerAccess(visitor, owner);
    throw;
  }
  return true;
}

bool disablePeerAccess(const device::Device& visitor, const device::Device& owner) {
  return enabledVisitors[owner.ordinal].remove(DeviceSet::of(visitor)).has(visitor);
}

void mapForEnabledPeers(Allocation& allocation) {
  map(allocation, enabledVisitors[allocation.device->ordinal].load());
}

}  // namespace hipshot::memory
