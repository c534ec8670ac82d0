// What ROCm 7 adds to the questions about devices, streams and the library itself.

#include "abi/v7/attributes.hpp"

#include <string>

#include "abi/exports.hpp"
#include "abi/handles.hpp"
#include "base/hsa.hpp"
#include "device/properties.hpp"
#include "graph/store/capture.hpp"

using namespace hipshot;
using namespace hipshot::abi;

std::optional<size_t> v7::valueOf(hipDeviceAttribute_t attribute, device::Device& device) {
  switch (attribute) {
    case hipDeviceAttributeNumberOfXccs:
      return agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_NUM_XCC);
    case hipDeviceAttributePciChipId:
      return agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_CHIP_ID);
    case hipDeviceAttributeMaxAvailableVgprsPerThread:
      return device::propertiesOf(device).vgprsPerThread;
    default: return std::nullopt;
  }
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

// No handle is issued twice, or is as small as the number of a null stream.
hipError_t hipStreamGetId(hipStream_t stream, unsigned long long* id) {
  return call([&] {
    const stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    deref(id) = target.isNull() ? static_cast<uintptr_t>(target.device().ordinal) + 1
                                : reinterpret_cast<uintptr_t>(target.handle());
  });
}

hipError_t hipStreamGetAttribute(hipStream_t stream, hipLaunchAttributeID attribute,
                                 hipLaunchAttributeValue* value) {
  return call([&] {
    const stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    if (attribute == hipLaunchAttributePriority) {
      deref(value).priority = target.priority();
      return;
    }
    require(attribute == hipLaunchAttributeSynchronizationPolicy, "streams have no such attribute");
    const int hint = target.waitingHint;
    deref(value).syncPolicy =
        hint != 0 ? static_cast<hipSynchronizationPolicy>(hint) : hipSyncPolicyAuto;
  });
}

hipError_t hipStreamSetAttribute(hipStream_t stream, hipLaunchAttributeID attribute,
                                 const hipLaunchAttributeValue* value) {
  return call([&] {
    stream::Stream& target = streamOf(stream, hipErrorInvalidHandle);
    graph::capture::checkUncapturable(target);
    require(attribute == hipLaunchAttributeSynchronizationPolicy, "that attribute cannot be set");
    const hipSynchronizationPolicy policy = deref(value).syncPolicy;
    require(policy >= hipSyncPolicyAuto && policy <= hipSyncPolicyBlockingSync, "unknown policy");
    target.waitingHint = policy;
  });
}

hipError_t hipGetDriverEntryPoint(const char* name, void** address, unsigned long long flags,
                                  hipDriverEntryPointQueryResult* status) {
  return call([&] {
    require(name != nullptr && *name != '\0', "the name is null or empty");
    require(flags <= hipEnablePerThreadDefaultStream, "unknown flags");
    void*& result = deref(address) = nullptr;
    if (flags == hipEnablePerThreadDefaultStream) result = findExport(name + std::string("_spt"));
    if (result == nullptr) {
      std::ignore = hipGetProcAddress(name, &result, release::kVersion / 100'000, 0, nullptr);
    }
    if (status != nullptr) {
      *status = result != nullptr ? hipDriverEntryPointSuccess : hipDriverEntryPointSymbolNotFound;
    }
    require(result != nullptr, "no entry point has that name");
  });
}

extern "C" hipError_t hipGetDriverEntryPoint_spt(const char* name, void** address,
                                                 unsigned long long flags,
                                                 hipDriverEntryPointQueryResult* status) {
  return hipGetDriverEntryPoint(
      name, address, flags == hipEnableDefault ? hipEnablePerThreadDefaultStream : flags, status);
}
