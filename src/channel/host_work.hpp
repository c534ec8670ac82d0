// The operations that no single kernel can carry out.

#pragma once

#include <functional>

#include "work/operation.hpp"

namespace hipshot::channel {

class Channel;

// The CPU must be able to touch both regions at their addresses.
void copyOnCpu(const work::Region& to, const work::Region& from, const work::Extent& extent);

// Carries out an operation that is routed to the host, and returns when it has finished. All work
// that it depends on must have finished, and be visible to the host. `client` was given it.
void runOnHost(const work::Operation& operation, const Channel& client);

// Gives the launch a printf buffer if its kernel needs one, has `finish` run it to its end, and
// prints the buffer.
void runAndPrint(work::KernelLaunch launch,
                 const std::function<void(const work::KernelLaunch&)>& finish);

// Copies through pinned buffers or by pinning, and returns when that has finished. The kernels of
// the copy's own GPU go to `channel`, so only the CPU and other GPUs run ahead of its earlier work.
void copyInStages(const work::Copy& copy, Channel& channel);

}  // namespace hipshot::channel
