// What the tests of the runtime's demands on the GPU share.

#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "support.hpp"

namespace test {

inline constexpr const char* kOwnDemands =
    "asks other things of the GPU: this is hipshot's promise";

// Empty if it is not set.
inline std::string_view settingOf(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

// Zeroed pinned memory.
template <class T>
class HostArray {
 public:
  explicit HostArray(size_t size = 1, unsigned flags = hipHostMallocCoherent) {
    REQUIRE_OK(hipHostMalloc(memory_.out(), size * sizeof(T), flags));
    std::fill_n(data(), size, T{});
  }

  T* data() const { return static_cast<T*>(memory_.get()); }

 private:
  Owned<void*, hipHostFree> memory_;
};

// The hsa_queue_t that runs the calling kernel.
__device__ inline const void* ownQueue() {
#ifdef __HIP_DEVICE_COMPILE__
  return (const void*)__builtin_amdgcn_queue_ptr();  // between address spaces
#else
  return nullptr;
#endif
}

__global__ void reportQueue(const void** queue);

// The same line on either runtime, so that the two tests' output can be read side by side.
inline void printDemands(const char* work, const HipshotEmulatorCounters& counts, unsigned rounds) {
  const auto each = [rounds](uint64_t count) { return static_cast<double>(count) / rounds; };
  std::printf("%-8s%-36s%7.2f dispatches%7.2f barriers%7.2f system fences%9.0f engine bytes\n",
              runsOnStock() ? "stock" : "hipshot", work, each(dispatchesOf(counts)),
              each(counts.barriers), each(counts.systemAcquires + counts.systemReleases),
              each(counts.sdmaBytes));
}

}  // namespace test
