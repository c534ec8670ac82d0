#pragma once

#include <optional>

#include "base/hip.hpp"
#include "device/device.hpp"

namespace hipshot::abi::v7 {

// Empty unless ROCm 7 added the attribute. Only the library of that ABI defines it.
std::optional<size_t> valueOf(hipDeviceAttribute_t attribute, device::Device& device);

}  // namespace hipshot::abi::v7
