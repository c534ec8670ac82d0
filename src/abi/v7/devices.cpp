// ROCm 7's attributes and limits of a device.

#include "abi/runtime/added_in_7.hpp"

#include "abi/handles.hpp"
#include "abi/later_values.hpp"
#include "abi/runtime/devices.hpp"
#include "abi/v7/later_calls.h"
#include "base/hsa.hpp"
#include "device/properties.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// Attributes of an agent that ROCr's headers name from ROCm 6.4 on.
constexpr int kLargestScratchLimit = 0xA116;
constexpr int kCurrentScratchLimit = 0xA117;

}  // namespace

std::optional<size_t> v7::valueOf(hipDeviceAttribute_t attribute, device::Device& device) {
  const device::Properties& properties = device::propertiesOf(device);
  switch (static_cast<int>(attribute)) {
    case hipDeviceAttributeNumberOfXccs:
      return agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_NUM_XCC);
    case hipDeviceAttributePciChipId:
      return agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_CHIP_ID);
    case hipDeviceAttributeMaxAvailableVgprsPerThread: return properties.vgprsPerThread;
    // The driver numbers the CPUs' nodes first, as the kernel does.
    case kHostNumaId: return agentInfo<uint32_t>(device.nearestCpu, HSA_AGENT_INFO_NODE);
    // A network card reaches device memory through a dma-buf.
    case kDmaBufSupported:
    case kRdmaSupported: return systemHas(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED);
    case kRdmaWithVirtualMemorySupported:
      return systemHas(HSA_AMD_SYSTEM_INFO_DMABUF_SUPPORTED) && properties.hasVirtualMemory;
    // The library offers none of these.
    case kFabricHandlesSupported:
    case kHostDmaBufSupported:
    case kRdmaFlushOptions:
    case kRdmaWriteOrdering:
    case kExpertScheduling:
    case kMostPrefetchRegions: return 0;
    default: return std::nullopt;
  }
}

std::optional<size_t> v7::scratchLimit(hipLimit_t limit, const device::Device& device) {
  switch (limit) {
    case hipExtLimitScratchMin: return 0;
    case hipExtLimitScratchMax: return agentInfo<uint64_t>(device.agent, kLargestScratchLimit);
    case hipExtLimitScratchCurrent: return agentInfo<uint64_t>(device.agent, kCurrentScratchLimit);
    default: return std::nullopt;
  }
}

bool v7::setScratchLimit(hipLimit_t limit, const device::Device& device, size_t bytes) {
  if (limit != hipExtLimitScratchCurrent) return false;
  require(hsa_amd_agent_set_async_scratch_limit(device.agent, bytes) == HSA_STATUS_SUCCESS,
          "the GPU cannot have that limit on scratch memory");
  return true;
}

hipError_t hipDeviceGetTexture1DLinearMaxWidth(size_t* width, const hipChannelFormatDesc* channels,
                                               int ordinal) {
  return call([&] {
    const auto [x, y, z, w, kind] = deref(channels);
    const int64_t elementBytes = (int64_t{x} + y + z + w) / 8;
    require(elementBytes > 0, "the elements are empty");
    deref(width) = device::propertiesOf(device::at(ordinal)).hip.maxTexture1DLinear / elementBytes;
  });
}

hipError_t hipInitDevice(int device, unsigned deviceFlags, unsigned flags) {
  return call([&] {
    device::Device& gpu = device::at(device);
    require(flags <= v7::kDeviceFlagsAreValid, "unknown flags");
    if (flags == v7::kDeviceFlagsAreValid) setFlags(gpu, deviceFlags);
    stream::Stream::nullOf(gpu);
  });
}
