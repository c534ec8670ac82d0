// What other entry points need of allocation and release.

#pragma once

#include "memory/allocations.hpp"

namespace hipshot::abi {

// Waits for the work that may be using the memory: that of its own device, and of any other that
// has been given a copy or fill of it.
void waitForUsers(const memory::Allocation& allocation);

// Frees what the program has allocated on, or for, the device, which must be idle.
void releaseMemoryOf(device::Device& device);

}  // namespace hipshot::abi
