// What other entry points need of allocation and release.

#pragma once

#include "memory/allocations.hpp"
#include "stream/channel.hpp"

namespace hipshot::abi {

// Waits for the work that may be using the memory: that of its own device, and of any other that
// has been given a copy or fill of it.
void waitForUsers(const memory::Allocation& allocation);

// Throws if there is none.
memory::Allocation& allocationStartingAt(const void* pointer);

// Frees memory that is in use until `lastUse`. Only stream-ordered and graph memory does not wait.
void deallocate(memory::Allocation& allocation, stream::Point lastUse);

}  // namespace hipshot::abi
