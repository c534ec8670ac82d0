// What kernels ask of the host while they run: printf, assert, and memory for device malloc. Each
// GPU has one buffer and one heap, made on first use and kept for good.

#pragma once

#include "device/device.hpp"

namespace hipshot::code {

// A thread of ours serves it. Null, which is reported, if the GPU has no atomic access to the host.
const void* hostcallBufferOf(device::Device& device);

// Where the device library keeps track of what malloc has handed out.
const void* heapOf(device::Device& device);

}  // namespace hipshot::code
