// What other entry points need of allocation and release.

#pragma once

#include "abi/call.hpp"
#include "channel/channel.hpp"
#include "memory/allocations.hpp"

namespace hipshot::abi {

device::Device& deviceAt(const hipMemLocation& location,
                         hipError_t ifUnknown = hipErrorInvalidValue);
void validateAccess(hipMemAccessFlags flags);

// HIP's calls and versions differ on whether a shared handle is the descriptor or points to it, so
// it takes both.
int descriptorOf(const void* sharedHandle, hipMemAllocationHandleType type);

void waitForDevices(device::DeviceSet users);

// Waits for the work that may be using the memory: that of its own device, of the current one if
// that can reach it, and of any other that has been given a copy or fill of it.
void waitForUsers(const memory::Allocation& allocation);

// Throws if there is none.
memory::Allocation& allocationStartingAt(const void* pointer);

// Frees memory that is in use until `lastUse`. Only stream-ordered and graph memory does not wait.
void deallocate(memory::Allocation& allocation, const channel::Point& lastUse);

}  // namespace hipshot::abi
