// Makes the library's allocations fail: of host memory, and of ROCr's memory, signals and queues.
// This program defines those functions in their place, so the library knows nothing of it.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace shortage {

enum Resource : uint8_t { HostMemory, DeviceMemory, Signal, Queue };
using Counts = std::array<long, 4>;  // by resource

// Runs `action`, in which the first allocation that has not failed yet fails: one is known by its
// call stack, and by how often that has come up in the action. So caches cannot make one slip by.
// If the shortage `lasts`, all later ones fail too. Returns whether one failed.
bool during(const std::function<void()>& action, bool lasts);

// Lets each allocation fail once more.
void forgetFailures();

Counts failures();
// What the library has allocated in such actions and not freed.
Counts outstanding();

}  // namespace shortage
