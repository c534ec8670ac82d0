// A GPU has one context, its primary one, so a context is another name for a GPU.

#pragma once

#include "base/handle_table.hpp"
#include "device/device.hpp"

namespace hipshot::abi {

inline hipCtx_t contextOf(const device::Device& device) {
  return reinterpret_cast<hipCtx_t>(static_cast<uint64_t>(HandleKind::Context) << 56 |
                                    device.ordinal);
}

inline device::Device& deviceOf(hipCtx_t context, hipError_t ifUnknown = hipErrorInvalidContext) {
  for (device::Device* device : device::all()) {
    if (contextOf(*device) == context) return *device;
  }
  fail(ifUnknown, "no context has that handle");
}

}  // namespace hipshot::abi
