// The choices about packets, fences and arguments that depend on the kind of GPU.

#pragma once

#include <optional>

#include "aql/packet.hpp"
#include "device/isa.hpp"

namespace hipshot::device {

// HIPSHOT_DISPATCH_FORMAT, if set.
std::optional<aql::DispatchFormat> forcedDispatchFormat();

// A GPU stops its queue on a format that it does not take, so format 4 needs a probe's yes.
aql::DispatchFormat defaultDispatchFormat(const Isa& isa, bool takesFormat4);

// The acquire fence between dependent kernels. Agent scope is known to be enough on some families.
aql::Scope acquireBetweenKernels(const Isa& isa);

// Whether a dispatch without the barrier bit can run beside the one before it in its queue.
bool overlapsWithinQueue(const Isa& isa);

// Whether the arguments of eager launches belong in device memory, if the host can address it.
// HIP_FORCE_DEV_KERNARG overrides the choice.
bool wantsEagerKernargsOnDevice(const Isa& isa);

// For allocating the memory that kernel arguments lie in.
uint32_t kernargMemoryFlags(const Isa& isa);

// Whether writing the HDP flush register pushes the host's BAR writes out to device memory.
bool hasUsableHdpFlush(const Isa& isa);

// Whether AMD's device library makes a cooperative grid's barrier of the global wave sync (GWS)
// unit, which only a special queue has, rather than of atomics.
bool gridBarrierNeedsWaveSyncUnit(const Isa& isa);

// A workgroup's LDS is a multiple of this many bytes.
uint32_t groupMemoryGranule(const Isa& isa);

// The most scratch that a work-item can have.
uint32_t maxPrivateBytes(const Isa& isa);

}  // namespace hipshot::device
