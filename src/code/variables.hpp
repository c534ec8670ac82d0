// The __device__, __constant__ and __managed__ variables that programs register.

#pragma once

#include <cstddef>
#include <span>

#include "device/device.hpp"

namespace hipshot::code {

// Where the variable that the host knows as `symbol` lies on `device`, whose code object is loaded
// if need be. For an unknown symbol, null included, the result's data() is null.
std::span<std::byte> findVariable(const void* symbol, device::Device& device);

}  // namespace hipshot::code
