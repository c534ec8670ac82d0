// What the tests of pools, virtual memory and sharing have in common.

#pragma once

#include "support.hpp"

namespace test::memory {

using Pool = test::Owned<hipMemPool_t, hipMemPoolDestroy>;
using Physical = test::Owned<hipMemGenericAllocationHandle_t, hipMemRelease>;
using Words = std::vector<unsigned>;

inline constexpr size_t kMiB = size_t{1} << 20;
inline constexpr auto kDescriptor = hipMemHandleTypePosixFileDescriptor;

inline Words read(const void* address, size_t count) {
  Words words(count);
  REQUIRE_OK(hipMemcpy(words.data(), address, count * sizeof(unsigned), hipMemcpyDefault));
  return words;
}

inline void write(void* address, const Words& words) {
  REQUIRE_OK(hipMemcpy(address, words.data(), words.size() * sizeof(unsigned), hipMemcpyDefault));
  REQUIRE_OK(hipDeviceSynchronize());
}

inline void append(void* address, unsigned digit) {
  test::appendDigit<<<1, 1>>>(static_cast<unsigned*>(address), digit);
  REQUIRE_OK(hipDeviceSynchronize());
}

// Where earlier kernels could be writing pageable memory, a copy from it has to wait for them.
inline bool uploadsWait() {
  int reachesPageable = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&reachesPageable, hipDeviceAttributePageableMemoryAccess, 0));
  return reachesPageable != 0;
}

inline size_t freeBytes() {
  size_t free = 0;
  size_t total = 0;
  REQUIRE_OK(hipMemGetInfo(&free, &total));
  return free;
}

inline hipMemAccessDesc accessFor(int device) {
  return {{hipMemLocationTypeDevice, device}, hipMemAccessFlagsProtReadWrite};
}

inline Pool makePool(size_t maxSize = 0, hipMemAllocationHandleType type = hipMemHandleTypeNone) {
  hipMemPoolProps properties{};
  properties.allocType = hipMemAllocationTypePinned;
  properties.handleTypes = type;
  properties.location = {hipMemLocationTypeDevice, 0};
  properties.maxSize = maxSize;
  Pool pool;
  REQUIRE_OK(hipMemPoolCreate(pool.out(), &properties));
  return pool;
}

// One that gives nothing back unasked.
inline Pool makeKeepingPool() {
  Pool pool = makePool();
  uint64_t threshold = UINT64_MAX;
  REQUIRE_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
  return pool;
}

inline void* allocate(hipMemPool_t pool, size_t bytes, hipStream_t stream) {
  void* memory = nullptr;
  REQUIRE_OK(hipMallocFromPoolAsync(&memory, bytes, pool, stream));
  return memory;
}

inline uint64_t gauge(hipMemPool_t pool, hipMemPoolAttr attribute) {
  uint64_t value = 0;
  REQUIRE_OK(hipMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

inline Physical makePhysical(size_t bytes) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.requestedHandleType = kDescriptor;
  properties.location = {hipMemLocationTypeDevice, 0};
  Physical memory;
  REQUIRE_OK(hipMemCreate(memory.out(), bytes, &properties, 0));
  return memory;
}

inline char* reserve(size_t bytes) {
  void* address = nullptr;
  REQUIRE_OK(hipMemAddressReserve(&address, bytes, 0, nullptr, 0));
  return static_cast<char*>(address);
}

inline void mapWithAccess(void* address, size_t bytes, hipMemGenericAllocationHandle_t memory) {
  REQUIRE_OK(hipMemMap(address, bytes, 0, memory, 0));
  const hipMemAccessDesc access = accessFor(0);
  REQUIRE_OK(hipMemSetAccess(address, bytes, &access, 1));
}

}  // namespace test::memory
