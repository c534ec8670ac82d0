// A GPU's properties, its names, and finding a GPU by them.

#include "device/properties.hpp"

#include <hip/hip_deprecated.h>

#include <cstdio>
#include <cstring>

#include "abi/call.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

const device::Properties& propertiesAt(int ordinal) {
  return device::propertiesOf(device::at(ordinal));
}

template <class Field>
void copyField(Field& to, const Field& from) {
  std::memcpy(static_cast<void*>(&to), static_cast<const void*>(&from), sizeof(Field));
}

void describe(device::Device& device, hipDeviceProp_tR0000& to) {
  const hipDeviceProp_tR0600& from = device::propertiesOf(device).hip;
  std::memset(&to, 0, sizeof to);
  copyField(to.name, from.name);
  copyField(to.totalGlobalMem, from.totalGlobalMem);
  copyField(to.sharedMemPerBlock, from.sharedMemPerBlock);
  copyField(to.regsPerBlock, from.regsPerBlock);
  copyField(to.warpSize, from.warpSize);
  copyField(to.maxThreadsPerBlock, from.maxThreadsPerBlock);
  copyField(to.maxThreadsDim, from.maxThreadsDim);
  copyField(to.maxGridSize, from.maxGridSize);
  copyField(to.clockRate, from.clockRate);
  copyField(to.memoryClockRate, from.memoryClockRate);
  copyField(to.memoryBusWidth, from.memoryBusWidth);
  copyField(to.totalConstMem, from.totalConstMem);
  copyField(to.major, from.major);
  copyField(to.minor, from.minor);
  copyField(to.multiProcessorCount, from.multiProcessorCount);
  copyField(to.l2CacheSize, from.l2CacheSize);
  copyField(to.maxThreadsPerMultiProcessor, from.maxThreadsPerMultiProcessor);
  copyField(to.computeMode, from.computeMode);
  copyField(to.clockInstructionRate, from.clockInstructionRate);
  copyField(to.arch, from.arch);
  copyField(to.concurrentKernels, from.concurrentKernels);
  copyField(to.pciDomainID, from.pciDomainID);
  copyField(to.pciBusID, from.pciBusID);
  copyField(to.pciDeviceID, from.pciDeviceID);
  copyField(to.maxSharedMemoryPerMultiProcessor, from.maxSharedMemoryPerMultiProcessor);
  copyField(to.isMultiGpuBoard, from.isMultiGpuBoard);
  copyField(to.canMapHostMemory, from.canMapHostMemory);
  copyField(to.gcnArchName, from.gcnArchName);
  copyField(to.cooperativeLaunch, from.cooperativeLaunch);
  copyField(to.cooperativeMultiDeviceLaunch, from.cooperativeMultiDeviceLaunch);
  copyField(to.maxTexture1DLinear, from.maxTexture1DLinear);
  copyField(to.maxTexture1D, from.maxTexture1D);
  copyField(to.maxTexture2D, from.maxTexture2D);
  copyField(to.maxTexture3D, from.maxTexture3D);
  copyField(to.hdpMemFlushCntl, from.hdpMemFlushCntl);
  copyField(to.hdpRegFlushCntl, from.hdpRegFlushCntl);
  copyField(to.memPitch, from.memPitch);
  copyField(to.textureAlignment, from.textureAlignment);
  copyField(to.texturePitchAlignment, from.texturePitchAlignment);
  copyField(to.kernelExecTimeoutEnabled, from.kernelExecTimeoutEnabled);
  copyField(to.ECCEnabled, from.ECCEnabled);
  copyField(to.tccDriver, from.tccDriver);
  copyField(to.cooperativeMultiDeviceUnmatchedFunc, from.cooperativeMultiDeviceUnmatchedFunc);
  copyField(to.cooperativeMultiDeviceUnmatchedGridDim, from.cooperativeMultiDeviceUnmatchedGridDim);
  copyField(to.cooperativeMultiDeviceUnmatchedBlockDim,
            from.cooperativeMultiDeviceUnmatchedBlockDim);
  copyField(to.cooperativeMultiDeviceUnmatchedSharedMem,
            from.cooperativeMultiDeviceUnmatchedSharedMem);
  copyField(to.isLargeBar, from.isLargeBar);
  copyField(to.asicRevision, from.asicRevision);
  copyField(to.managedMemory, from.managedMemory);
  copyField(to.directManagedMemAccessFromHost, from.directManagedMemAccessFromHost);
  copyField(to.concurrentManagedAccess, from.concurrentManagedAccess);
  copyField(to.pageableMemoryAccess, from.pageableMemoryAccess);
  to.gcnArch = device.isa.major * 100 + device.isa.minor * 10 + device.isa.stepping;
  to.pageableMemoryAccessUsesHostPageTables = from.integrated;
}

// A wish of zero is no wish.
template <class Wishes>
bool grantsAll(const hipDeviceProp_tR0600& has, const Wishes& wishes) {
  return has.major >= wishes.major && has.minor >= wishes.minor &&
         has.totalGlobalMem >= wishes.totalGlobalMem && has.totalConstMem >= wishes.totalConstMem &&
         has.sharedMemPerBlock >= wishes.sharedMemPerBlock &&
         has.maxSharedMemoryPerMultiProcessor >= wishes.maxSharedMemoryPerMultiProcessor &&
         has.maxThreadsPerBlock >= wishes.maxThreadsPerBlock &&
         has.maxThreadsPerMultiProcessor >= wishes.maxThreadsPerMultiProcessor &&
         has.multiProcessorCount >= wishes.multiProcessorCount &&
         has.memoryClockRate >= wishes.memoryClockRate &&
         has.memoryBusWidth >= wishes.memoryBusWidth && has.l2CacheSize >= wishes.l2CacheSize &&
         has.regsPerBlock >= wishes.regsPerBlock && has.warpSize >= wishes.warpSize;
}

// The first GPU that has all that is wished for, or else GPU 0.
template <class Wishes>
int bestFor(const Wishes& wishes) {
  for (device::Device* device : device::all()) {
    if (grantsAll(device::propertiesOf(*device).hip, wishes)) return device->ordinal;
  }
  return 0;
}

}  // namespace

hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600* properties, int ordinal) {
  return call([&] {
    hipDeviceProp_tR0600& answer = deref(properties);
    answer = propertiesAt(ordinal).hip;
  });
}

extern "C" hipError_t HIPSHOT_BODY(hipGetDevicePropertiesR0000)(hipDeviceProp_tR0000* properties,
                                                                int ordinal) {
  return call([&] {
    hipDeviceProp_tR0000& answer = deref(properties);
    describe(device::at(ordinal), answer);
  });
}

hipError_t hipChooseDeviceR0600(int* ordinal, const hipDeviceProp_tR0600* wishes) {
  return call([&] { deref(ordinal) = bestFor(deref(wishes)); });
}

extern "C" hipError_t HIPSHOT_BODY(hipChooseDeviceR0000)(int* ordinal,
                                                         const hipDeviceProp_tR0000* wishes) {
  return call([&] { deref(ordinal) = bestFor(deref(wishes)); });
}

// HIP's header turns these names into the R0600 ones, but the symbols take the R0000 form.
extern "C" hipError_t HIPSHOT_BODY(hipGetDeviceProperties)(hipDeviceProp_tR0000* properties,
                                                           int ordinal) {
  return HIPSHOT_BODY(hipGetDevicePropertiesR0000)(properties, ordinal);
}

extern "C" hipError_t HIPSHOT_BODY(hipChooseDevice)(int* ordinal,
                                                    const hipDeviceProp_tR0000* wishes) {
  return HIPSHOT_BODY(hipChooseDeviceR0000)(ordinal, wishes);
}

hipError_t hipDeviceGetName(char* name, int room, hipDevice_t device) {
  return call([&] {
    const char* whole = propertiesAt(device).hip.name;
    require(name != nullptr && room > 0, "there is no room for the name");
    std::snprintf(name, room, "%s", whole);
  });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t device) {
  return call([&] { deref(uuid) = propertiesAt(device).hip.uuid; });
}

hipError_t hipDeviceTotalMem(size_t* bytes, hipDevice_t device) {
  return call([&] { deref(bytes) = propertiesAt(device).hip.totalGlobalMem; });
}

hipError_t hipDeviceComputeCapability(int* major, int* minor, hipDevice_t device) {
  return call([&] {
    const device::Isa& isa = device::at(device).isa;
    deref(major) = isa.major;
    deref(minor) = isa.minor;
  });
}

// What fits is written even when the call fails for lack of room.
hipError_t hipDeviceGetPCIBusId(char* address, int room, int ordinal) {
  return call([&] {
    const std::string& whole = propertiesAt(ordinal).pciAddress;
    require(
        address != nullptr && room > 0 && std::snprintf(address, room, "%s", whole.c_str()) < room,
        "there is no room for the PCI address");
  });
}

hipError_t hipDeviceGetByPCIBusId(int* ordinal, const char* address) {
  return call([&] {
    int& answer = deref(ordinal);
    const auto parse = [](const char* text) {
      std::array<unsigned, 4> parts{};
      auto& [domain, bus, slot, function] = parts;
      require(std::sscanf(text, "%8x:%2x:%2x.%1x", &domain, &bus, &slot, &function) == 4,
              "a PCI address looks like 0000:c1:00.0");
      return parts;
    };
    const auto wanted = parse(&deref(address));
    for (device::Device* device : device::all()) {
      if (parse(device::propertiesOf(*device).pciAddress.c_str()) != wanted) continue;
      answer = device->ordinal;
      return;
    }
    fail(hipErrorInvalidValue, "no GPU has that PCI address");
  });
}
