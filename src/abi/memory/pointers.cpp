// Questions about the memory that a pointer points into.

#include "abi/call.hpp"
#include "abi/runtime/context.hpp"
#include "memory/array.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Allocation;

namespace {

Allocation& allocationAt(const void* pointer, hipError_t ifUnknown = hipErrorInvalidValue) {
  Allocation* allocation = memory::find(pointer);
  require(allocation != nullptr, ifUnknown, "HIP knows no memory at that address");
  return *allocation;
}

hipPointerAttribute_t attributesOf(const void* pointer) {
  const Allocation* allocation = memory::find(pointer);
  if (allocation == nullptr) return {hipMemoryTypeUnregistered, hipInvalidDeviceId};
  const size_t offset = allocation->offsetOf(pointer);
  const hipMemoryType onHost = allocation->isManaged() ? hipMemoryTypeManaged : hipMemoryTypeHost;
  return {.type = allocation->isOnHost() ? onHost : hipMemoryTypeDevice,
          .device = allocation->device->ordinal,
          .devicePointer = allocation->address + offset,
          .hostPointer = allocation->isOnHost() ? allocation->cpuAddress() + offset : nullptr,
          .isManaged = allocation->isManaged(),
          .allocationFlags = allocation->flags};
}

// Stores the attribute, with the type that stock gives it, and returns whether the pointer has one.
// If not, the value is a default.
bool getAttribute(void* data, hipPointer_attribute attribute, const void* pointer) {
  require(data != nullptr && pointer != nullptr, "a required pointer is null");
  static const Allocation kUnknown({}, 0);
  const Allocation* found = memory::find(pointer);
  const Allocation& allocation = found != nullptr ? *found : kUnknown;
  const hipPointerAttribute_t known = attributesOf(pointer);
  const auto answer = [&](auto value) {
    *static_cast<decltype(value)*>(data) = value;
    return found != nullptr;
  };
  switch (attribute) {
    case HIP_POINTER_ATTRIBUTE_MEMORY_TYPE:
      if (memory::Array::find(static_cast<hipArray_const_t>(pointer)) == nullptr) {
        return answer(allocation.isOnHost() ? hipMemoryTypeHost : known.type);
      }
      answer(hipMemoryTypeArray);
      return true;
    case HIP_POINTER_ATTRIBUTE_DEVICE_POINTER: return answer(known.devicePointer);
    case HIP_POINTER_ATTRIBUTE_HOST_POINTER:
      return answer(known.hostPointer) && allocation.isOnHost();
    case HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS: return answer(allocation.syncMemops.load());
    case HIP_POINTER_ATTRIBUTE_BUFFER_ID: return answer(static_cast<uint32_t>(allocation.id));
    case HIP_POINTER_ATTRIBUTE_IS_MANAGED: return answer(allocation.isManaged());
    case HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return answer(known.device);
    case HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR: return answer(allocation.cpuAddress());
    case HIP_POINTER_ATTRIBUTE_RANGE_SIZE:
      require(allocation.bytes <= UINT32_MAX,
              "the size does not fit this attribute's 32 bits; use hipMemGetAddressRange");
      return answer(static_cast<uint32_t>(allocation.bytes));
    case HIP_POINTER_ATTRIBUTE_MAPPED: return answer(found != nullptr);
    case HIP_POINTER_ATTRIBUTE_ACCESS_FLAGS: answer(allocation.flags); return true;
    case HIP_POINTER_ATTRIBUTE_CONTEXT: {
      const bool isOnGpu = found != nullptr && !allocation.isOnHost();
      return answer(isOnGpu ? contextOf(*allocation.device) : nullptr) && isOnGpu;
    }
    case HIP_POINTER_ATTRIBUTE_IS_LEGACY_HIP_IPC_CAPABLE:
      return answer(int{found != nullptr && allocation.kind == memory::Kind::Device});
    case HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
    case HIP_POINTER_ATTRIBUTE_P2P_TOKENS:
    case HIP_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
    case HIP_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
      fail(hipErrorNotSupported, "that pointer attribute is not supported");
  }
  fail(hipErrorInvalidValue, "unknown pointer attribute");
}

}  // namespace

hipError_t hipPointerGetAttributes(hipPointerAttribute_t* attributes, const void* ptr) {
  return call([&] {
    require(ptr != nullptr || release::kTakesNullPointers, "the memory's address is null");
    deref(attributes) = attributesOf(ptr);
  });
}

// Launchers ask this of every argument, so an unknown pointer costs no exception.
hipError_t hipPointerGetAttribute(void* data, hipPointer_attribute attribute, hipDeviceptr_t ptr) {
  return call(
      [&] { return getAttribute(data, attribute, ptr) ? hipSuccess : hipErrorInvalidValue; });
}

hipError_t hipDrvPointerGetAttributes(unsigned numAttributes, hipPointer_attribute* attributes,
                                      void** data, hipDeviceptr_t ptr) {
  return call([&] {
    require(numAttributes != 0 && attributes != nullptr && data != nullptr,
            "the list of attributes is empty");
    for (unsigned i = 0; i < numAttributes; ++i) getAttribute(data[i], attributes[i], ptr);
  });
}

hipError_t hipPointerSetAttribute(const void* value, hipPointer_attribute attribute,
                                  hipDeviceptr_t ptr) {
  return call([&] {
    const unsigned setting = deref(static_cast<const unsigned*>(value));
    require(ptr != nullptr, "the memory's address is null");
    require(attribute == HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS && setting <= 1,
            "only HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set, to 0 or 1");
    allocationAt(ptr, hipErrorInvalidDevicePointer).syncMemops = setting != 0;
  });
}

hipError_t hipMemGetAddressRange(hipDeviceptr_t* pbase, size_t* psize, hipDeviceptr_t dptr) {
  return call([&] {
    const Allocation& allocation = allocationAt(dptr, hipErrorNotFound);
    if (pbase != nullptr) *pbase = static_cast<std::byte*>(dptr) - allocation.offsetOf(dptr);
    if (psize != nullptr) *psize = allocation.bytes;
  });
}

hipError_t hipMemPtrGetInfo(void* ptr, size_t* size) {
  return call([&] { deref(size) = allocationAt(ptr).bytes; });
}

hipError_t hipHostGetDevicePointer(void** devPtr, void* hstPtr, unsigned flags) {
  return call([&] {
    require(flags == 0, "the call takes no flags");
    const Allocation& allocation = allocationAt(hstPtr);
    deref(devPtr) = allocation.address + allocation.offsetOf(hstPtr);
  });
}

hipError_t hipHostGetFlags(unsigned* flagsPtr, void* hostPtr) {
  return call([&] {
    const Allocation& allocation = allocationAt(hostPtr);
    require(allocation.isOnHost(), "that is not host memory");
    deref(flagsPtr) = allocation.flags;
  });
}
