// Finding the kernel behind a fault. No GPU names it, and a launch keeps no record, so it is read
// from the rings afterwards. The results are phrases such as "kernel scale(float*)".

#pragma once

#include <span>
#include <string>
#include <vector>

#include "device/queue.hpp"

namespace hipshot::device {

// The kernel of the first packet that the GPU has not taken; none if that is no dispatch.
std::vector<std::string> nextKernelIn(Queue& queue);

// The kernels that may have been running, likeliest first. A GPU may free a packet's slot as the
// kernel starts or only once it has ended, so a queue has up to two.
std::vector<std::string> suspectsIn(std::span<Queue* const> queues);

}  // namespace hipshot::device
