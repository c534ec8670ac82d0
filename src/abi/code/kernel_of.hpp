#pragma once

#include "code/module.hpp"
#include "code/registry.hpp"

namespace hipshot::abi {

// The kernel of a host stub on `device`, or that of a hipFunction_t on its own device.
inline const code::Kernel& kernelOf(const void* function, device::Device& device,
                                    hipError_t ifUnknown) {
  const code::Kernel* kernel = code::findFunction(function);
  if (kernel == nullptr) kernel = code::findKernel(function, device);
  require(kernel != nullptr, ifUnknown, "the function is not a known kernel");
  return *kernel;
}

}  // namespace hipshot::abi
