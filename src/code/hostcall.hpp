// What kernels ask of the host while they run: printf, assert, and memory for device malloc.

#pragma once

#include "code/hostcall_buffer.hpp"

namespace hipshot::code {

// A GPU has one buffer of each layout that is in use. It is made on first use and kept for good,
// and a thread of ours serves it. Null, which is reported, if the GPU has no atomic access to the
// host.
const void* hostcallBufferOf(device::Device& device, HostcallLayout layout);

}  // namespace hipshot::code
