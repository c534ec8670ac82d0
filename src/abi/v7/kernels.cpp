// ROCm 7's questions about a kernel. A hipKernel_t is the hipFunction_t on its library's GPU.

#include <algorithm>

#include "abi/call.hpp"
#include "abi/code/kernel_of.hpp"
#include "abi/v7/later_calls.h"
#include "base/utility.hpp"
#include "code/code_object.hpp"
#include "code/occupancy.hpp"
#include "device/quirks.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

const code::Kernel& kernelOf(hipKernel_t handle) {
  const code::Kernel* kernel = code::findFunction(handle);
  require(kernel != nullptr, handle == nullptr ? hipErrorInvalidValue : hipErrorInvalidHandle,
          "no kernel has that handle");
  return *kernel;
}

hipFunction_t functionOn(int ordinal, hipKernel_t handle) {
  const device::Device& device = device::at(ordinal);
  require(kernelOf(handle).device == &device, hipErrorNotSupported,
          "a library serves only the GPU that was current when it was loaded");
  return reinterpret_cast<hipFunction_t>(handle);
}

}  // namespace

hipError_t hipKernelGetName(const char** name, hipKernel_t kernel) {
  return call([&] { deref(name) = kernelOf(kernel).name.c_str(); });
}

hipError_t hipKernelGetLibrary(hipLibrary_t* library, hipKernel_t kernel) {
  return call([&] {
    hipModule_t module = code::CodeObject::of(kernelOf(kernel)).module;
    require(module != nullptr, hipErrorInvalidHandle, "the kernel belongs to no library");
    deref(library) = reinterpret_cast<hipLibrary_t>(module);
  });
}

hipError_t hipKernelGetFunction(hipFunction_t* function, hipKernel_t kernel) {
  return call([&] { deref(function) = functionOn(thisThread.device, kernel); });
}

hipError_t hipKernelGetParamInfo(hipKernel_t kernel, size_t index, size_t* offset, size_t* size) {
  return call([&] {
    const auto& parameters = kernelOf(kernel).parameters;
    require(index < parameters.size(), "the kernel has no parameter with that index");
    deref(offset) = parameters[index].offset;
    if (size != nullptr) *size = parameters[index].size;
  });
}

hipError_t hipKernelGetAttribute(int* value, hipFunction_attribute attribute, hipKernel_t kernel,
                                 hipDevice_t device) {
  return call([&] { return hipFuncGetAttribute(value, attribute, functionOn(device, kernel)); });
}

hipError_t hipKernelSetAttributeForDevice(hipKernel_t kernel, hipFuncAttribute attribute, int value,
                                          int device) {
  return call([&] { return hipFuncSetAttribute(functionOn(device, kernel), attribute, value); });
}

hipError_t hipKernelSetAttribute(hipFunction_attribute attribute, int value, hipKernel_t kernel,
                                 hipDevice_t device) {
  const hipFuncAttribute same = attribute == HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
                                    ? hipFuncAttributeMaxDynamicSharedMemorySize
                                : attribute == HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
                                    ? hipFuncAttributePreferredSharedMemoryCarveout
                                    : hipFuncAttributeMax;
  return hipKernelSetAttributeForDevice(kernel, same, value, device);
}

hipError_t hipKernelSetCacheConfig(hipKernel_t kernel, hipFuncCache_t preference,
                                   hipDevice_t device) {
  return call([&] { return hipFuncSetCacheConfig(functionOn(device, kernel), preference); });
}

// Where fewer blocks fit than are asked for, whatever their shared memory, it answers for those.
hipError_t hipOccupancyAvailableDynamicSMemPerBlock(size_t* bytes, const void* f, int numBlocks,
                                                    int blockSize) {
  return call([&] {
    size_t& answer = deref(bytes);
    require(numBlocks > 0 && blockSize > 0, "the blocks are none, or empty");
    const code::Kernel& kernel = kernelOf(f, currentDevice(), hipErrorInvalidDeviceFunction);
    const uint32_t fitting = code::Occupancy(kernel, 0).blocksPerMultiprocessor(blockSize);
    require(fitting > 0, "the kernel cannot have so large a block");
    const device::Device& gpu = *kernel.device;
    // An RDNA multiprocessor's two compute units have their own shared memory, unless they work as
    // one.
    const uint32_t halves = gpu.isa.major >= 10 && !kernel.spansTwoComputeUnits ? 2 : 1;
    const size_t sharers = divideRoundingUp(std::min<uint32_t>(numBlocks, fitting), halves);
    const size_t granule = device::groupMemoryGranule(gpu.isa);
    const size_t share = gpu.maxGroupBytes / sharers / granule * granule;
    answer = std::min<size_t>(share - kernel.groupBytes, kernel.preferredDynamicGroupBytes);
  });
}
