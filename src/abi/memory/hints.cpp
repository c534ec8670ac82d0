// Advice about managed memory, and questions about what has been advised.

#include <algorithm>
#include <memory>
#include <span>

#include "abi/handles.hpp"
#include "graph/store/capture.hpp"
#include "memory/allocations.hpp"
#include "memory/svm.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Allocation;
using memory::Hints;
using memory::Kind;
namespace svm = memory::svm;

namespace {

// Null for pageable memory, whose hints only the driver can keep.
Allocation* allocationHolding(const void* pointer, size_t bytes) {
  require(pointer != nullptr && bytes != 0, "the range is empty");
  require(bytes <= PTRDIFF_MAX, "the range is larger than the address space");
  Allocation* allocation = memory::find(pointer);
  require(allocation != nullptr ? bytes <= allocation->bytes - allocation->offsetOf(pointer)
                                : svm::isSupported(),
          "the range does not lie within an allocation");
  return allocation;
}

// Whether the driver may move the memory's pages.
bool isMovable(const Allocation* allocation) {
  return svm::isSupported() && (allocation == nullptr || allocation->kind == Kind::Managed ||
                                allocation->address == allocation->hostAddress);
}

void validateLocation(int ordinal) {
  if (ordinal != hipCpuDeviceId) device::at(ordinal);
}

void setAccessedBy(Hints& hints, int location, bool isAccessed) {
  if (location == hipCpuDeviceId) {
    hints.isAccessedByCpu = isAccessed;
    return;
  }
  const auto gpu = device::DeviceSet::of(device::at(location));
  hints.accessingGpus = isAccessed ? hints.accessingGpus | gpu : hints.accessingGpus - gpu;
}

void apply(hipMemoryAdvise advice, int location, Hints& hints) {
  switch (advice) {
    case hipMemAdviseSetReadMostly: hints.isReadMostly = true; break;
    case hipMemAdviseUnsetReadMostly: hints.isReadMostly = false; break;
    case hipMemAdviseSetPreferredLocation: hints.preferredLocation = location; break;
    case hipMemAdviseUnsetPreferredLocation: hints.preferredLocation = hipInvalidDeviceId; break;
    case hipMemAdviseSetAccessedBy: setAccessedBy(hints, location, true); break;
    case hipMemAdviseUnsetAccessedBy: setAccessedBy(hints, location, false); break;
    case hipMemAdviseSetCoarseGrain: hints.isCoarseGrained = true; break;
    case hipMemAdviseUnsetCoarseGrain: hints.isCoarseGrained = false; break;
    default: fail(hipErrorInvalidValue, "unknown advice");
  }
}

// The coherence of memory that the driver cannot move is settled when it is allocated.
bool isCoarseGrained(const Allocation& allocation) {
  if (allocation.kind == Kind::Registered) return false;
  if (allocation.isOnHost()) return (allocation.flags & hipHostMallocNonCoherent) != 0;
  return allocation.flags == hipDeviceMallocDefault ||
         allocation.flags == hipDeviceMallocContiguous;
}

void listAccessors(const Hints& hints, std::span<int> locations) {
  std::ranges::fill(locations, hipInvalidDeviceId);
  auto next = locations.begin();
  const auto append = [&](int location) {
    if (next != locations.end()) *next++ = location;
  };
  for (const device::Device& gpu : hints.accessingGpus) append(gpu.ordinal);
  if (hints.isAccessedByCpu) append(hipCpuDeviceId);
}

void getAttribute(void* data, size_t dataBytes, hipMemRangeAttribute attribute,
                  const Allocation* allocation, const Hints& hints) {
  int& result = deref(static_cast<int*>(data));
  const bool isList = attribute == hipMemRangeAttributeAccessedBy;
  require(isList ? dataBytes != 0 && dataBytes <= INT_MAX && dataBytes % sizeof(int) == 0
                 : dataBytes == sizeof(int),
          "the result's size does not suit the attribute");
  const bool takesAdvice = isMovable(allocation) || allocation->isManaged();
  require(takesAdvice || attribute == hipMemRangeAttributeCoherencyMode,
          "only managed memory has that attribute");
  switch (attribute) {
    case hipMemRangeAttributeReadMostly: result = hints.isReadMostly ? 1 : 0; break;
    case hipMemRangeAttributePreferredLocation: result = hints.preferredLocation; break;
    case hipMemRangeAttributeAccessedBy:
      return listAccessors(hints, {&result, dataBytes / sizeof(int)});
    case hipMemRangeAttributeLastPrefetchLocation: result = hints.lastPrefetchLocation; break;
    case hipMemRangeAttributeCoherencyMode:
      result = (takesAdvice ? hints.isCoarseGrained : isCoarseGrained(*allocation))
                   ? hipMemRangeCoherencyModeCoarseGrain
                   : hipMemRangeCoherencyModeFineGrain;
      break;
    default: fail(hipErrorInvalidValue, "unknown range attribute");
  }
}

Hints hintsOf(const Allocation* allocation, const void* pointer, size_t bytes) {
  return allocation != nullptr ? allocation->hints.commonTo(allocation->offsetOf(pointer), bytes)
                               : svm::hintsOf(pointer, bytes);
}

// A graph holds no prefetches, so in a capture the pages move at once, as on stock.
void prefetchIn(stream::Stream& stream, const void* pointer, size_t bytes, int location) {
  auto prefetch = std::make_unique<svm::Prefetch>(pointer, bytes, location);
  if (stream.captured.capture || (stream.query() && prefetch->endsSoon())) return;
  const auto finish = [](void* pending) { delete static_cast<svm::Prefetch*>(pending); };
  stream.submit(work::HostCall{finish, prefetch.get()});
  std::ignore = prefetch.release();
}

}  // namespace

hipError_t hipMemAdvise(const void* ptr, size_t count, hipMemoryAdvise advice, int device) {
  return call([&] {
    if (release::kCapturesForbidMore) graph::capture::checkUnsafeCall();
    if (advice != hipMemAdviseSetReadMostly && advice != hipMemAdviseUnsetReadMostly) {
      validateLocation(device);
    }
    Allocation* allocation = allocationHolding(ptr, count);
    if (isMovable(allocation)) svm::advise(ptr, count, advice, device);
    if (allocation == nullptr) return;
    require(allocation->isOnHost(), "device memory takes no advice");
    allocation->hints.change(allocation->offsetOf(ptr), count,
                             [&](Hints& hints) { apply(advice, device, hints); });
  });
}

hipError_t hipMemPrefetchAsync(const void* ptr, size_t count, int device, hipStream_t stream) {
  return call([&] {
    Allocation* allocation = allocationHolding(ptr, count);
    stream::Stream& target = streamOf(stream);
    validateLocation(device);
    if (allocation == nullptr) {
      require(device == hipCpuDeviceId || svm::reachesPageableMemory(), hipErrorNotSupported,
              "without XNACK, pageable memory cannot move to a GPU");
      svm::hintsOf(ptr, count);  // ROCr reports no failure of the move itself.
    } else {
      allocation->movers.add(device::DeviceSet::of(target.device()));
      allocation->hints.change(allocation->offsetOf(ptr), count,
                               [&](Hints& hints) { hints.lastPrefetchLocation = device; });
    }
    if (isMovable(allocation)) prefetchIn(target, ptr, count, device);
  });
}

hipError_t hipMemRangeGetAttributes(void** data, size_t* dataSizes,
                                    hipMemRangeAttribute* attributes, size_t numAttributes,
                                    const void* ptr, size_t count) {
  return call([&] {
    require(numAttributes != 0 && data != nullptr && dataSizes != nullptr && attributes != nullptr,
            "the list of attributes is empty");
    const Allocation* allocation = allocationHolding(ptr, count);
    require(allocation != nullptr, "the range does not lie within an allocation");
    const Hints hints = hintsOf(allocation, ptr, count);
    for (size_t i = 0; i < numAttributes; ++i) {
      getAttribute(data[i], dataSizes[i], attributes[i], allocation, hints);
    }
  });
}

hipError_t hipMemRangeGetAttribute(void* data, size_t dataSize, hipMemRangeAttribute attribute,
                                   const void* ptr, size_t count) {
  return call([&] {
    const Allocation* allocation = allocationHolding(ptr, count);
    getAttribute(data, dataSize, attribute, allocation, hintsOf(allocation, ptr, count));
  });
}

hipError_t hipStreamAttachMemAsync(hipStream_t stream, void* ptr, size_t length, unsigned flags) {
  return call([&] {
    const Allocation* allocation = memory::find(ptr);
    require(allocation != nullptr ? length == 0 || length == allocation->bytes
                                  : ptr != nullptr && length != 0 && svm::reachesPageableMemory(),
            "only a whole allocation, or with XNACK a range of pageable memory, can be attached");
    const bool isNull = streamOf(stream).isNull();
    require(flags == hipMemAttachGlobal || flags == hipMemAttachHost ||
                (flags == hipMemAttachSingle && !isNull),
            "unknown attachment, or one to the null stream alone");
  });
}
