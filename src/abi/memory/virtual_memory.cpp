// Addresses and physical memory that a program manages separately.

#include <bit>

#include "abi/memory/allocation.hpp"
#include "memory/allocator.hpp"
#include "memory/mappings.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::kPageBytes;
using memory::Mappings;
using memory::PhysicalMemory;

namespace {

bool isWholePages(size_t bytes) { return bytes != 0 && bytes % kPageBytes == 0; }

// ROCm 6 has neither the host's location nor the uncached type.
#if HIP_VERSION_MAJOR >= 7
bool isHost(const hipMemLocation& location) { return location.type == hipMemLocationTypeHost; }
bool isUncached(hipMemAllocationType type) { return type == hipMemAllocationTypeUncached; }
#else
bool isHost(const hipMemLocation& /*location*/) { return false; }
bool isUncached(hipMemAllocationType /*type*/) { return false; }
#endif

void validateLocation(const hipMemLocation& location) {
  if (!isHost(location)) deviceAt(location);
}

// ROCr 7.2 makes physical memory only on GPUs. So that of the host's location lies on the current
// one, as with stock, and the CPU reaches it through the BAR.
device::Device& ownerOf(const hipMemAllocationProp& properties,
                        hipError_t ifUnknown = hipErrorInvalidValue) {
  require(properties.type == hipMemAllocationTypePinned || isUncached(properties.type),
          "unknown type of allocation");
  return isHost(properties.location) ? currentDevice() : deviceAt(properties.location, ifUnknown);
}

// Programs poll memory that they take to be the host's, so no GPU may cache that either.
unsigned allocationFlagsOf(const hipMemAllocationProp& properties) {
  return isUncached(properties.type) || isHost(properties.location) ? hipDeviceMallocUncached
                                                                    : hipDeviceMallocDefault;
}

}  // namespace

hipError_t hipMemGetAllocationGranularity(size_t* granularity, const hipMemAllocationProp* prop,
                                          hipMemAllocationGranularity_flags option) {
  return call([&] {
    const device::Device& owner = ownerOf(deref(prop));
    require(option == hipMemAllocationGranularityMinimum ||
                option == hipMemAllocationGranularityRecommended,
            "unknown kind of granularity");
    deref(granularity) = option == hipMemAllocationGranularityMinimum
                             ? kPageBytes
                             : poolInfo<size_t>(owner.pools.coarseGrained,
                                                HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_REC_GRANULE);
  });
}

hipError_t hipMemAddressReserve(void** ptr, size_t size, size_t alignment, void* addr,
                                unsigned long long flags) {
  return call([&] {
    void*& result = deref(ptr);
    require(flags == 0, "the call takes no flags");
    constexpr size_t kAddressSpace = size_t{1} << 57;
    require(isWholePages(size) && size < kAddressSpace && std::popcount(alignment) <= 1 &&
                alignment < kAddressSpace,
            release::kIs7 && size == 0 ? hipErrorInvalidValue : hipErrorOutOfMemory,
            "no range of addresses has that size and alignment");
    result = Mappings::get().reserve(size, alignment, addr);
  });
}

hipError_t hipMemAddressFree(void* devPtr, size_t size) {
  return call([&] { Mappings::get().unreserve(devPtr, size); });
}

hipError_t hipMemCreate(hipMemGenericAllocationHandle_t* handle, size_t size,
                        const hipMemAllocationProp* prop, unsigned long long flags) {
  return call([&] {
    hipMemGenericAllocationHandle_t& result = deref(handle);
    device::Device& owner =
        ownerOf(deref(prop), release::kIs7 ? hipErrorInvalidDevice : hipErrorInvalidValue);
    require(flags == 0, "the call takes no flags");
    // Programs that share nothing often leave this field unset.
    require(prop->requestedHandleType != hipMemHandleTypeWin32 &&
                prop->requestedHandleType != hipMemHandleTypeWin32Kmt,
            hipErrorNotSupported, "memory is shared only through file descriptors");
    require(!isHost(prop->location) || owner.hasLargeBar, hipErrorNotSupported,
            "memory at the host's location needs a GPU with a large BAR");
    require(size <= memory::totalBytes(owner), hipErrorOutOfMemory,
            "the size is more than the memory there is");
    require(isWholePages(size), "the size is not a multiple of the granularity");
    result = Mappings::get().add(
        std::make_unique<PhysicalMemory>(owner, size, allocationFlagsOf(*prop)), owner, *prop);
  });
}

hipError_t hipMemRelease(hipMemGenericAllocationHandle_t handle) {
  return call([&] { Mappings::get().release(handle); });
}

hipError_t hipMemRetainAllocationHandle(hipMemGenericAllocationHandle_t* handle, void* addr) {
  return call([&] {
    hipMemGenericAllocationHandle_t& result = deref(handle);
    result = Mappings::get().retain(addr);
  });
}

hipError_t hipMemGetAllocationPropertiesFromHandle(hipMemAllocationProp* prop,
                                                   hipMemGenericAllocationHandle_t handle) {
  return call([&] { deref(prop) = Mappings::get().propertiesOf(handle); });
}

hipError_t hipMemExportToShareableHandle(void* shareableHandle,
                                         hipMemGenericAllocationHandle_t handle,
                                         hipMemAllocationHandleType type,
                                         unsigned long long flags) {
  return call([&] {
    int& result = deref(static_cast<int*>(shareableHandle));
    require(flags == 0, "the call takes no flags");
    require(type == hipMemHandleTypePosixFileDescriptor &&
                type == Mappings::get().propertiesOf(handle).requestedHandleType,
            "the memory was not made for that type of handle");
    result = Mappings::get().exportDescriptor(handle);
  });
}

hipError_t hipMemImportFromShareableHandle(hipMemGenericAllocationHandle_t* handle, void* osHandle,
                                           hipMemAllocationHandleType type) {
  return call([&] {
    hipMemGenericAllocationHandle_t& result = deref(handle);
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.requestedHandleType = type;
    properties.location = {hipMemLocationTypeDevice, currentDevice().ordinal};
    result = Mappings::get().add(std::make_unique<PhysicalMemory>(descriptorOf(osHandle, type)),
                                 currentDevice(), properties);
  });
}

hipError_t hipMemMap(void* ptr, size_t size, size_t offset, hipMemGenericAllocationHandle_t handle,
                     unsigned long long flags) {
  return call([&] {
    require(offset == 0 && flags == 0, "the offset and the flags must be zero");
    require(isWholePages(size) && isWholePages(reinterpret_cast<uintptr_t>(ptr)),
            "the address or the size is not a multiple of the granularity");
    Mappings::get().map(static_cast<std::byte*>(ptr), size, handle);
  });
}

hipError_t hipMemUnmap(void* ptr, size_t size) {
  return call([&] {
    require(size != 0, "the range is empty");
    device::DeviceSet users;
    for (const memory::Allocation* mapping : memory::mappingsUnder(ptr, size)) {
      users |= mapping->peers.load();
    }
    waitForDevices(users);
    Mappings::get().unmap(static_cast<std::byte*>(ptr), size);
  });
}

hipError_t hipMemSetAccess(void* ptr, size_t size, const hipMemAccessDesc* desc, size_t count) {
  return call([&] {
    require(size != 0 && desc != nullptr && count != 0, "the range or the list is empty");
    require(count <= PTRDIFF_MAX / sizeof *desc, "no list is that long");
    const std::span access(desc, count);
    for (const hipMemAccessDesc& wanted : access) {
      validateLocation(wanted.location);
      validateAccess(wanted.flags);
    }
    Mappings::get().setAccess(static_cast<std::byte*>(ptr), size, access);
  });
}

hipError_t hipMemGetAccess(unsigned long long* flags, const hipMemLocation* location, void* ptr) {
  return call([&] {
    validateLocation(deref(location));
    deref(flags) = memory::accessOf(*location, ptr);
  });
}
