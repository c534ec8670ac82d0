// The later calls that name a place by a hipMemLocation: its pools, and prefetches in batches.

#include <algorithm>
#include <functional>
#include <span>

#include "abi/call.hpp"
#include "abi/later_values.hpp"
#include "abi/v7/later_calls.h"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// The only pools are those of pinned memory on a GPU.
int deviceOfPools(const hipMemLocation* location, hipMemAllocationType type) {
  const auto [place, ordinal] = deref(location);
  require(place >= hipMemLocationTypeDevice && place <= hipMemLocationTypeHostNumaCurrent,
          "unknown type of location");
  require(type == hipMemAllocationTypePinned || static_cast<int>(type) == v7::kManagedAllocation,
          "unknown type of allocation");
  require(place == hipMemLocationTypeDevice && type == hipMemAllocationTypePinned,
          hipErrorNotSupported, "there are no pools of host or managed memory");
  return ordinal;
}

}  // namespace

hipError_t hipMemGetDefaultMemPool(hipMemPool_t* pool, hipMemLocation* location,
                                   hipMemAllocationType type) {
  return call([&] { return hipDeviceGetDefaultMemPool(pool, deviceOfPools(location, type)); });
}

hipError_t hipMemGetMemPool(hipMemPool_t* pool, hipMemLocation* location,
                            hipMemAllocationType type) {
  return call([&] { return hipDeviceGetMemPool(pool, deviceOfPools(location, type)); });
}

hipError_t hipMemSetMemPool(hipMemLocation* location, hipMemAllocationType type,
                            hipMemPool_t pool) {
  return call([&] { return hipDeviceSetMemPool(deviceOfPools(location, type), pool); });
}

// Each location holds from the range that its index gives up to the next location's. A bad range
// ends the batch, and those before it still move, which changes no data.
hipError_t hipMemPrefetchBatchAsync(void** ranges, size_t* sizes, size_t count,
                                    hipMemLocation* locations, size_t* locationIdxs,
                                    size_t locationCount, unsigned long long flags,
                                    hipStream_t stream) {
  return call([&] {
    require(ranges != nullptr && sizes != nullptr && locations != nullptr && flags == 0,
            "a required pointer is null, or flags are given");
    require(locationCount != 0 && locationCount <= count && count <= UINT32_MAX,
            "a batch needs at least one location, and a range for each");
    const std::span starts(&deref(locationIdxs), locationCount);
    require(starts.front() == 0 &&
                std::ranges::adjacent_find(starts, std::greater_equal()) == starts.end() &&
                starts.back() < count,
            "the locations' indices do not rise from zero within the batch");
    hipError_t result = hipSuccess;
    for (size_t i = 0; i < count && result == hipSuccess; ++i) {
      const auto location = std::ranges::upper_bound(starts, i) - starts.begin() - 1;
      result = hipMemPrefetchAsync_v2(ranges[i], sizes[i], locations[location], 0, stream);
    }
    return result;
  });
}
