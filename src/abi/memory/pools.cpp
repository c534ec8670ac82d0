// The pools behind stream-ordered allocation.

#include "abi/memory/allocation.hpp"
#include "graph/store/capture.hpp"
#include "memory/peers.hpp"
#include "pool/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using pool::MemoryPool;

namespace {

// These are of type int, and the others of uint64_t.
bool isSwitch(hipMemPoolAttr attribute) { return attribute < hipMemPoolAttrReleaseThreshold; }

}  // namespace

hipError_t hipDeviceGetDefaultMemPool(hipMemPool_t* pool, int device) {
  return call([&] {
    hipMemPool_t& result = deref(pool);
    result = MemoryPool::defaultOf(device::at(device)).handle();
  });
}

hipError_t hipDeviceGetMemPool(hipMemPool_t* pool, int device) {
  return call([&] {
    deref(pool) = MemoryPool::currentOf(deviceAt({hipMemLocationTypeDevice, device})).handle();
  });
}

hipError_t hipDeviceSetMemPool(int device, hipMemPool_t pool) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    MemoryPool& chosen = MemoryPool::at(pool);
    require(&chosen.device() == &deviceAt({hipMemLocationTypeDevice, device}),
            hipErrorInvalidDevice, "the pool is another device's");
    chosen.makeCurrent();
  });
}

hipError_t hipMemPoolCreate(hipMemPool_t* pool, const hipMemPoolProps* properties) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    hipMemPool_t& result = deref(pool);
    require(deref(properties).allocType == hipMemAllocationTypePinned,
            "unknown type of allocation");
    deviceAt(properties->location);
    result = MemoryPool::create(*properties).handle();
  });
}

hipError_t hipMemPoolDestroy(hipMemPool_t pool) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    MemoryPool::at(pool).destroy();
  });
}

hipError_t hipMemPoolTrimTo(hipMemPool_t pool, size_t minBytesToHold) {
  return call([&] { MemoryPool::at(pool).trimOnRequest(minBytesToHold); });
}

hipError_t hipMemPoolGetAttribute(hipMemPool_t pool, hipMemPoolAttr attr, void* value) {
  return call([&] {
    const uint64_t answer = MemoryPool::at(pool).attribute(attr);
    if (isSwitch(attr)) {
      deref(static_cast<int*>(value)) = static_cast<int>(answer);
    } else {
      deref(static_cast<uint64_t*>(value)) = answer;
    }
  });
}

hipError_t hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attr, void* value) {
  return call([&] {
    MemoryPool::at(pool).setAttribute(
        attr, isSwitch(attr) ? static_cast<uint64_t>(deref(static_cast<int*>(value)) != 0)
                             : deref(static_cast<uint64_t*>(value)));
  });
}

hipError_t hipMemPoolSetAccess(hipMemPool_t pool, const hipMemAccessDesc* descList, size_t count) {
  return call([&] {
    MemoryPool& target = MemoryPool::at(pool);
    const std::span list(&deref(descList), count);
    require(count <= device::all().size(), hipErrorInvalidDevice,
            "the list is longer than there are devices");
    for (const hipMemAccessDesc& wanted : list) {
      const device::Device& gpu = deviceAt(wanted.location, hipErrorInvalidDevice);
      validateAccess(wanted.flags);
      if (wanted.flags == hipMemAccessFlagsProtNone) {
        require(&gpu != &target.device(), hipErrorInvalidDevice,
                "a pool's own device cannot lose access");
      } else {
        require(&gpu == &target.device() || memory::canVisit(gpu, target.device()),
                hipErrorInvalidDevice, "a device cannot reach the pool's memory");
      }
    }
    for (const hipMemAccessDesc& wanted : list) {
      const device::Device& gpu = device::at(wanted.location.id);
      if (&gpu != &target.device()) target.setAccess(gpu, wanted.flags);
    }
  });
}

hipError_t hipMemPoolGetAccess(hipMemAccessFlags* flags, hipMemPool_t pool,
                               hipMemLocation* location) {
  return call([&] { deref(flags) = MemoryPool::at(pool).accessOf(deviceAt(deref(location))); });
}
