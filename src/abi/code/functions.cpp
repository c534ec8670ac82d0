// The entry points that ask about a kernel: its handle, name, attributes and occupancy.

#include "abi/call.hpp"
#include "abi/code/kernel_of.hpp"
#include "code/code_object.hpp"
#include "code/occupancy.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

const code::Kernel& kernelHere(const void* function,
                               hipError_t ifUnknown = hipErrorInvalidDeviceFunction) {
  return kernelOf(function, currentDevice(), ifUnknown);
}

int dynamicGroupLimit(const code::Kernel& kernel) {
  return static_cast<int>(kernel.device->maxGroupBytes - kernel.groupBytes);
}

hipFuncAttributes attributesOf(const code::Kernel& kernel) {
  const int version = kernel.device->isa.major * 10 + kernel.device->isa.minor;
  return {
      .binaryVersion = version,
      .cacheModeCA = 0,
      .constSizeBytes = code::CodeObject::of(kernel).variableBytes(),
      .localSizeBytes = kernel.privateBytes,
      .maxDynamicSharedSizeBytes = kernel.preferredDynamicGroupBytes,
      .maxThreadsPerBlock = static_cast<int>(kernel.maxWorkgroupSize),
      .numRegs = static_cast<int>(kernel.vectorRegisters),
      .preferredShmemCarveout = kernel.preferredCarveout,
      .ptxVersion = version,
      .sharedSizeBytes = kernel.groupBytes,
  };
}

size_t pick(const hipFuncAttributes& all, hipFunction_attribute attribute) {
  switch (attribute) {
    case HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return all.maxThreadsPerBlock;
    case HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return all.sharedSizeBytes;
    case HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: return all.constSizeBytes;
    case HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return all.localSizeBytes;
    case HIP_FUNC_ATTRIBUTE_NUM_REGS: return all.numRegs;
    case HIP_FUNC_ATTRIBUTE_PTX_VERSION: return all.ptxVersion;
    case HIP_FUNC_ATTRIBUTE_BINARY_VERSION: return all.binaryVersion;
    case HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA: return all.cacheModeCA;
    case HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return all.maxDynamicSharedSizeBytes;
    case HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return all.preferredShmemCarveout;
    default: fail(hipErrorInvalidValue, "no function attribute has that number");
  }
}

void checkOccupancyFlags(unsigned flags) {
  require(flags == hipOccupancyDefault || flags == hipOccupancyDisableCachingOverride,
          "unknown occupancy flags");
}

void countActiveBlocks(int* blocks, const void* function, hipError_t ifUnknown, int blockSize,
                       size_t sharedBytes, unsigned flags) {
  int& result = deref(blocks);
  checkOccupancyFlags(flags);
  const code::Occupancy occupancy(kernelHere(function, ifUnknown), sharedBytes);
  require(blockSize > 0, "the block is empty");
  result = static_cast<int>(occupancy.blocksPerMultiprocessor(blockSize));
}

void suggestShape(int* gridSize, int* blockSize, const void* function, hipError_t ifUnknown,
                  size_t sharedBytes, int blockSizeLimit, unsigned flags) {
  require(gridSize != nullptr && blockSize != nullptr, "a required pointer is null");
  checkOccupancyFlags(flags);
  const code::Occupancy occupancy(kernelHere(function, ifUnknown), sharedBytes);
  const uint32_t best = occupancy.largestBlock(blockSizeLimit > 0 ? blockSizeLimit : INT32_MAX);
  *blockSize = static_cast<int>(best);
  *gridSize = best == 0 ? 0 : static_cast<int>(occupancy.blocksPerGpu(best));
}

}  // namespace

hipError_t hipGetFuncBySymbol(hipFunction_t* function, const void* stub) {
  return call([&] {
    require(function != nullptr, hipErrorInvalidDeviceFunction, "a required pointer is null");
    *function = code::handleOf(kernelHere(stub));
  });
}

// NOLINTNEXTLINE(misc-misplaced-const): as HIP declares it.
const char* hipKernelNameRef(const hipFunction_t function) {
  const code::Kernel* kernel = code::findFunction(function);
  return kernel == nullptr ? nullptr : kernel->name.c_str();
}

const char* hipKernelNameRefByPtr(const void* stub, hipStream_t /*stream*/) {
  return code::kernelNameOf(stub);
}

hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, const void* function) {
  return call([&] {
    hipFuncAttributes& result = deref(attributes);
    result = attributesOf(kernelHere(function));
  });
}

hipError_t hipFuncGetAttribute(int* value, hipFunction_attribute attribute,
                               hipFunction_t function) {
  return call([&] {
    int& result = deref(value);
    const hipFuncAttributes all = attributesOf(kernelHere(function, hipErrorInvalidHandle));
    result = static_cast<int>(pick(all, attribute));
  });
}

hipError_t hipFuncSetAttribute(const void* function, hipFuncAttribute attribute, int value) {
  return call([&] {
    const code::Kernel& kernel = kernelHere(function);
    if (attribute == hipFuncAttributeMaxDynamicSharedMemorySize) {
      require(value >= 0 && value <= dynamicGroupLimit(kernel),
              "a block cannot have that much shared memory");
      kernel.preferredDynamicGroupBytes = value;
    } else {
      require(attribute == hipFuncAttributePreferredSharedMemoryCarveout,
              "no function attribute that can be set has that number");
      require(value >= -1 && value <= 100, "the carve-out is neither a percentage nor -1");
      kernel.preferredCarveout = value;
    }
  });
}

// These two are hints, about hardware that AMD's GPUs cannot configure.
hipError_t hipFuncSetCacheConfig(const void* function, hipFuncCache_t preference) {
  return call([&] {
    kernelHere(function);
    require(static_cast<unsigned>(preference) <= hipFuncCachePreferEqual, "unknown preference");
  });
}

hipError_t hipFuncSetSharedMemConfig(const void* function, hipSharedMemConfig bankSize) {
  return call([&] {
    kernelHere(function);
    require(static_cast<unsigned>(bankSize) <= hipSharedMemBankSizeEightByte, "unknown bank size");
  });
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                 int blockSize, size_t sharedBytes,
                                                                 unsigned flags) {
  return call([&] {
    countActiveBlocks(blocks, function, hipErrorInvalidDeviceFunction, blockSize, sharedBytes,
                      flags);
  });
}

hipError_t hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function,
                                                        int blockSize, size_t sharedBytes) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, blockSize,
                                                               sharedBytes, hipOccupancyDefault);
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    int* blocks, hipFunction_t function, int blockSize, size_t sharedBytes, unsigned flags) {
  return call([&] {
    countActiveBlocks(blocks, function, hipErrorInvalidValue, blockSize, sharedBytes, flags);
  });
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, hipFunction_t function,
                                                              int blockSize, size_t sharedBytes) {
  return hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
      blocks, function, blockSize, sharedBytes, hipOccupancyDefault);
}

hipError_t hipOccupancyMaxPotentialBlockSize(int* gridSize, int* blockSize, const void* function,
                                             size_t sharedBytes, int blockSizeLimit) {
  return call([&] {
    suggestShape(gridSize, blockSize, function, hipErrorInvalidDeviceFunction, sharedBytes,
                 blockSizeLimit, hipOccupancyDefault);
  });
}

hipError_t hipModuleOccupancyMaxPotentialBlockSizeWithFlags(int* gridSize, int* blockSize,
                                                            hipFunction_t function,
                                                            size_t sharedBytes, int blockSizeLimit,
                                                            unsigned flags) {
  return call([&] {
    suggestShape(gridSize, blockSize, function, hipErrorInvalidValue, sharedBytes, blockSizeLimit,
                 flags);
  });
}

hipError_t hipModuleOccupancyMaxPotentialBlockSize(int* gridSize, int* blockSize,
                                                   hipFunction_t function, size_t sharedBytes,
                                                   int blockSizeLimit) {
  return hipModuleOccupancyMaxPotentialBlockSizeWithFlags(
      gridSize, blockSize, function, sharedBytes, blockSizeLimit, hipOccupancyDefault);
}
