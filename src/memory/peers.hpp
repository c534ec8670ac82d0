// Mapping one GPU's memory for another. A mapping lasts as long as its memory, since copies in
// flight and in graphs rely on it.

#pragma once

#include "memory/allocations.hpp"

namespace hipshot::memory {

// Whether the hardware lets `visitor` use the memory of another GPU, `owner`.
bool canVisit(const device::Device& visitor, const device::Device& owner);

// Maps another GPU's memory for `visitor` if need be. Returns false if that cannot be done.
bool mapForPeer(Allocation& allocation, const device::Device& visitor);

// While access is enabled, all that the program allocates or has allocated on `owner` is mapped for
// `visitor`. Both return whether that was otherwise before.
bool enablePeerAccess(const device::Device& visitor, const device::Device& owner);
bool disablePeerAccess(const device::Device& visitor, const device::Device& owner);
void mapForEnabledPeers(Allocation& allocation);

}  // namespace hipshot::memory
