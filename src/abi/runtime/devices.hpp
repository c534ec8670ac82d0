#pragma once

#include "device/device.hpp"

namespace hipshot::abi {

// Checks and applies the flags of hipSetDeviceFlags.
void setFlags(device::Device& device, unsigned flags);

}  // namespace hipshot::abi
