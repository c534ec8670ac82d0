// What ROCm 7 adds to the calls about a device that both ABIs have. Only its library defines these.

#pragma once

#include <optional>

#include "base/hip.hpp"
#include "device/device.hpp"

namespace hipshot::abi::v7 {

// Empty unless ROCm 7 added the attribute.
std::optional<size_t> valueOf(hipDeviceAttribute_t attribute, device::Device& device);

// Empty, and false, unless the limit is one of those on scratch memory.
std::optional<size_t> scratchLimit(hipLimit_t limit, const device::Device& device);
bool setScratchLimit(hipLimit_t limit, const device::Device& device, size_t bytes);

}  // namespace hipshot::abi::v7
