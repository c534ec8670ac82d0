// Choosing a device, and its settings.

#include "abi/runtime/devices.hpp"

#include <span>

#include "abi/call.hpp"
#include "abi/runtime/added_in_7.hpp"
#include "base/utility.hpp"
#include "device/properties.hpp"
#include "device/quirks.hpp"
#include "graph/store/capture.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

constinit thread_local bool hasSetDevice = false;

void requireKnown(hipLimit_t limit) {
  require(static_cast<int>(limit) < hipLimitRange, "unknown limit");
  require(limit == hipLimitStackSize || limit == hipLimitMallocHeapSize, hipErrorUnsupportedLimit,
          "the GPU has no such limit");
}

}  // namespace

hipError_t hipGetDeviceCount(int* count) {
  if (count == nullptr) return thisThread.record(hipErrorInvalidValue);
  *count = 0;  // Programs read it even when there is no GPU.
  return call([&] { *count = static_cast<int>(device::all().size()); });
}

hipError_t hipSetDevice(int ordinal) {
  return call([&] {
    thisThread.device = device::at(ordinal).ordinal;
    hasSetDevice = true;
  });
}

// Every GPU can be used, so the first of the list is the thread's, unless it has chosen one itself.
hipError_t hipSetValidDevices(int* ordinals, int count) {
  return call([&] {
    if (count == 0) return;
    require(count > 0 && count <= std::ssize(device::all()), "there are not that many GPUs");
    for (const int ordinal : std::span(&deref(ordinals), count)) device::at(ordinal);
    if (!hasSetDevice) thisThread.device = ordinals[0];
  });
}

hipError_t hipGetDevice(int* ordinal) {
  return call([&] { deref(ordinal) = thisThread.device; });
}

hipError_t hipDeviceGet(hipDevice_t* device, int ordinal) {
  return call([&] {
    hipDevice_t& answer = deref(device);
    answer = device::at(ordinal).ordinal;
  });
}

// Host memory can always be mapped and scratch is ROCr's to size, so only the schedule is kept.
void hipshot::abi::setFlags(device::Device& device, unsigned flags) {
  const unsigned schedule = flags & hipDeviceScheduleMask;
  require((flags & ~(schedule | hipDeviceMapHost | hipDeviceLmemResizeToMax)) == 0,
          "unknown device flags");
  require((schedule & (schedule - 1)) == 0, "a device has one way of waiting");
  device.flags = schedule;
}

hipError_t hipSetDeviceFlags(unsigned flags) {
  return call([&] { setFlags(currentDevice(), flags); });
}

hipError_t hipGetDeviceFlags(unsigned* flags) {
  return call([&] { deref(flags) = currentDevice().flags; });
}

hipError_t hipDeviceGetLimit(size_t* value, hipLimit_t limit) {
  return call([&] {
    size_t& answer = deref(value);
    const device::Device& device = currentDevice();
    if constexpr (release::kIs7) {
      if (const auto scratch = v7::scratchLimit(limit, device)) {
        answer = *scratch;
        return;
      }
    }
    requireKnown(limit);
    answer = limit == hipLimitStackSize ? device.stackBytes.load() : device.heapBytes.load();
  });
}

hipError_t hipDeviceSetLimit(hipLimit_t limit, size_t value) {
  return call([&] {
    device::Device& device = currentDevice();
    if constexpr (release::kIs7) {
      if (v7::setScratchLimit(limit, device, value)) return;
    }
    requireKnown(limit);
    if (limit == hipLimitStackSize) {
      require(value <= device::maxPrivateBytes(device.isa), "the GPU cannot have so large a stack");
      device.stackBytes = roundUp(value, 16);
    } else {
      require(value < device::propertiesOf(device).hip.totalGlobalMem,
              "the heap would not fit in the GPU's memory");
      device.heapBytes = value;
    }
  });
}

// AMD's GPUs have a fixed split between cache and LDS, and fixed banks. Preferences are hints.
hipError_t hipDeviceSetCacheConfig(hipFuncCache_t preference) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    require(static_cast<unsigned>(preference) <= hipFuncCachePreferEqual, "unknown preference");
  });
}

hipError_t hipDeviceGetCacheConfig(hipFuncCache_t* preference) {
  return call([&] { deref(preference) = hipFuncCachePreferNone; });
}

hipError_t hipDeviceSetSharedMemConfig(hipSharedMemConfig banks) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    require(static_cast<unsigned>(banks) <= hipSharedMemBankSizeEightByte, "unknown bank size");
  });
}

hipError_t hipDeviceGetSharedMemConfig(hipSharedMemConfig* banks) {
  return call([&] { deref(banks) = hipSharedMemBankSizeFourByte; });
}
