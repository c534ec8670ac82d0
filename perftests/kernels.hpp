// The benchmarks' kernels. Each is one work-item that spins for a number of wall clock ticks.

#pragma once

#include <cstddef>

namespace hipshot::perf {

// A kernel's arguments are up to this many 64-bit words, the ticks first, and then one structure
// with whatever is left of argumentBytesOf(kernel).
inline constexpr size_t kMaxWordArguments = 16;

// What hipLaunchKernel takes as the function.
void* kernelAddress(size_t kernel);

}  // namespace hipshot::perf
