// Allocating, registering and freeing memory.

#include "abi/memory/allocation.hpp"

#include "abi/memory/submission.hpp"
#include "base/utility.hpp"
#include "memory/allocator.hpp"
#include "memory/sizes.hpp"
#include "pool/graph_heap.hpp"
#include "pool/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Allocation;
using memory::Kind;

namespace {

// The result is null for a size of zero, and after a failure.
void*& clearedResult(void** pointer) { return deref(pointer) = nullptr; }

void allocateOnDevice(void** pointer, size_t bytes, unsigned flags = hipDeviceMallocDefault) {
  void*& result = clearedResult(pointer);
  if (bytes == 0) return;
  result = memory::allocateOnDevice(Kind::Device, currentDevice(), bytes, flags).address;
}

void allocateOnHost(void** pointer, size_t bytes, unsigned flags) {
  void*& result = clearedResult(pointer);
  if (bytes == 0) return;
  constexpr unsigned kBothCoherences = hipHostMallocCoherent | hipHostMallocNonCoherent;
  require((flags & kBothCoherences) != kBothCoherences, "memory is either coherent or not");
  require((flags & memory::kHostMallocUncached) == 0 || (flags & kBothCoherences) == 0,
          "uncached memory takes no flag for coherence");
  result = memory::allocateOnHost(Kind::Pinned, currentDevice(), bytes, flags).address;
}

// Returns the pitch.
size_t allocatePitched(void** pointer, const hipExtent& extent) {
  require(extent.width <= SIZE_MAX - memory::kPitchAlignment, "the width is too large");
  const size_t pitch = roundUp(extent.width, memory::kPitchAlignment);
  allocateOnDevice(pointer, memory::product(pitch, memory::product(extent.height, extent.depth)));
  return pitch;
}

void deallocateNow(void* pointer) {
  if (pointer == nullptr) return;
  Allocation& allocation = allocationStartingAt(pointer);
  if (allocation.kind == Kind::StreamOrdered || allocation.kind == Kind::Graph)
    waitForUsers(allocation);
  deallocate(allocation, {});
}

}  // namespace

device::Device& abi::deviceAt(const hipMemLocation& location, hipError_t ifUnknown) {
  require(location.type == hipMemLocationTypeDevice, "the location is not a device");
  require(location.id >= 0 && location.id < std::ssize(device::all()), ifUnknown,
          "no device has the location's number");
  return device::at(location.id);
}

void abi::validateAccess(hipMemAccessFlags flags) {
  require(flags == hipMemAccessFlagsProtNone || flags == hipMemAccessFlagsProtRead ||
              flags == hipMemAccessFlagsProtReadWrite,
          "unknown access flags");
}

// No descriptor is as large as the lowest address that a program's data has.
int abi::descriptorOf(const void* sharedHandle, hipMemAllocationHandleType type) {
  constexpr uintptr_t kLowestAddress = uintptr_t{1} << 20;
  require(sharedHandle != nullptr && type == hipMemHandleTypePosixFileDescriptor,
          "the handle is not a file descriptor");
  const auto value = reinterpret_cast<uintptr_t>(sharedHandle);
  return value < kLowestAddress ? static_cast<int>(value) : *static_cast<const int*>(sharedHandle);
}

void abi::waitForUsers(const Allocation& allocation) {
  device::DeviceSet users = allocation.movers.load() | device::DeviceSet::of(*allocation.device);
  const Allocation& whole = allocation.segment != nullptr ? *allocation.segment : allocation;
  if (allocation.isOnHost() || whole.peers.has(currentDevice()))
    users |= device::DeviceSet::of(currentDevice());
  waitForDevices(users);
}

void abi::waitForDevices(device::DeviceSet users) {
  for (device::Device& device : users) channel::Channel::synchronizeAll(device);
}

Allocation& abi::allocationStartingAt(const void* pointer) {
  Allocation* allocation = memory::find(pointer);
  require(allocation != nullptr && allocation->address == pointer,
          "no allocation starts at that address");
  return *allocation;
}

void abi::deallocate(Allocation& allocation, const channel::Point& lastUse) {
  switch (allocation.kind) {
    case Kind::StreamOrdered:
      return pool::MemoryPool::holding(allocation).free(allocation, lastUse);
    case Kind::Graph: return pool::GraphHeap::get().free(allocation.address, lastUse);
    case Kind::Imported:
      require(allocation.pool != nullptr, "that memory is for hipIpcCloseMemHandle to release");
      [[fallthrough]];
    case Kind::Device:
    case Kind::External:
    case Kind::Pinned:
    case Kind::Managed:
      lastUse.wait();
      waitForUsers(allocation);
      return memory::release(allocation);
    default: fail(hipErrorInvalidValue, "that memory is not the program's to free");
  }
}

hipError_t hipMalloc(void** ptr, size_t size) {
  return manageMemory([&] { allocateOnDevice(ptr, size); });
}

hipError_t hipExtMallocWithFlags(void** ptr, size_t sizeBytes, unsigned flags) {
  return manageMemory([&] {
    require(flags <= hipDeviceMallocContiguous, "unknown allocation flags");
    if (flags != hipMallocSignalMemory) return allocateOnDevice(ptr, sizeBytes, flags);
    require(sizeBytes == sizeof(uint64_t), "signal memory has 8 bytes");
    allocateOnHost(ptr, sizeBytes, flags);
    *static_cast<uint64_t*>(*ptr) = 1;  // the value that stock's signals start with
  });
}

hipError_t hipMallocPitch(void** ptr, size_t* pitch, size_t width, size_t height) {
  return manageMemory([&] {
    size_t& result = deref(pitch);
    result = allocatePitched(ptr, {width, height, 1});
  });
}

hipError_t hipMemAllocPitch(hipDeviceptr_t* dptr, size_t* pitch, size_t widthInBytes, size_t height,
                            unsigned elementSizeBytes) {
  return manageMemory([&] {
    require(widthInBytes != 0 && height != 0, "the size is zero");
    require(elementSizeBytes == 4 || elementSizeBytes == 8 || elementSizeBytes == 16,
            "elements have 4, 8 or 16 bytes");
    size_t& result = deref(pitch);
    result = allocatePitched(dptr, {widthInBytes, height, 1});
  });
}

hipError_t hipMalloc3D(hipPitchedPtr* pitchedDevPtr, hipExtent extent) {
  return manageMemory([&] {
    hipPitchedPtr& result = deref(pitchedDevPtr);
    result.pitch = allocatePitched(&result.ptr, extent);
    result.xsize = extent.width;
    result.ysize = extent.height;
  });
}

hipError_t hipHostMalloc(void** ptr, size_t size, unsigned flags) {
  return manageMemory([&] { allocateOnHost(ptr, size, flags); });
}

hipError_t hipHostAlloc(void** ptr, size_t size, unsigned flags) {
  return manageMemory([&] {
    require((flags & ~(hipHostAllocPortable | hipHostAllocMapped | hipHostAllocWriteCombined |
                       memory::kHostMallocUncached)) == 0,
            "unknown allocation flags");
    allocateOnHost(ptr, size, flags);
  });
}

hipError_t hipMallocHost(void** ptr, size_t size) {
  return hipHostMalloc(ptr, size, hipHostMallocDefault);
}

hipError_t hipMemAllocHost(void** ptr, size_t size) {
  return hipHostMalloc(ptr, size, hipHostMallocDefault);
}

hipError_t hipMallocManaged(void** ptr, size_t size, unsigned flags) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    require(size != 0, "the size is zero");
    require(flags == hipMemAttachGlobal || flags == hipMemAttachHost, "unknown attachment");
    void*& result = clearedResult(ptr);
    result = memory::allocateManaged(currentDevice(), size).address;
  });
}

hipError_t hipFree(void* ptr) {
  return manageMemory([&] { deallocateNow(ptr); });
}

hipError_t hipHostFree(void* ptr) {
  return manageMemory([&] { deallocateNow(ptr); });
}

hipError_t hipFreeHost(void* ptr) { return hipHostFree(ptr); }

hipError_t hipHostRegister(void* hostPtr, size_t sizeBytes, unsigned flags) {
  return manageMemory([&] {
    require(hostPtr != nullptr && sizeBytes != 0, "the range is empty");
    require((flags & ~(hipHostRegisterPortable | hipHostRegisterMapped | hipHostRegisterIoMemory |
                       hipHostRegisterReadOnly | memory::kHostRegisterUncached)) == 0,
            "unknown registration flags");
    require(sizeBytes <= PTRDIFF_MAX, "the range is larger than the address space");
    // Pinning known memory, and undoing that, would take its mappings away.
    require(memory::isVacant(hostPtr, sizeBytes), hipErrorHostMemoryAlreadyRegistered,
            "HIP already knows some of that memory");
    memory::registerHostMemory(currentDevice(), hostPtr, sizeBytes, flags);
  });
}

hipError_t hipHostUnregister(void* hostPtr) {
  return manageMemory([&] {
    require(hostPtr != nullptr, "the memory's address is null");
    const Allocation* allocation = memory::find(hostPtr);
    require(allocation != nullptr && allocation->kind == Kind::Registered &&
                allocation->hostAddress == hostPtr,
            hipErrorHostMemoryNotRegistered, "no registered range starts at that address");
    waitForUsers(*allocation);
    memory::release(*allocation);
  });
}

hipError_t hipMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    for (const auto& pool : pool::MemoryPool::allOf(currentDevice())) pool->trimToThreshold();
    if (free != nullptr) *free = memory::availableBytes(currentDevice());
    if (total != nullptr) *total = memory::totalBytes(currentDevice());
  });
}
