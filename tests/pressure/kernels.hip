#include <hip/hip_runtime.h>
// It needs the runtime's header first.
#include <hip/hip_cooperative_groups.h>

#include "kernels.hpp"

namespace pressure {
namespace {

__device__ unsigned load(const unsigned* word) {
  return __hip_atomic_load(word, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ void increase(unsigned* word, unsigned amount) {
  __hip_atomic_fetch_add(word, amount, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__device__ void await(const unsigned* word, unsigned least) {
  while (load(word) < least) __builtin_amdgcn_s_sleep(1);
}

}  // namespace

__global__ void add(unsigned* word, unsigned amount) { increase(word, amount); }

__global__ void copyWord(unsigned* to, const unsigned* from) {
  __hip_atomic_store(to, load(from), __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

__global__ void spinUntil(const unsigned* word, unsigned least) { await(word, least); }

__global__ void meet(unsigned* arrivals, unsigned expected) {
  increase(arrivals, 1);
  await(arrivals, expected);
}

__global__ void addWithBallast(unsigned* word, unsigned amount, Ballast /*ballast*/) {
  increase(word, amount);
}

__global__ void addSlowly(unsigned* word, std::uint64_t ticks) {
  const std::uint64_t start = wall_clock64();
  while (wall_clock64() - start < ticks) {
  }
  increase(word, 1);
}

__global__ void addAfterGridBarrier(unsigned* word) {
  cooperative_groups::this_grid().sync();
  increase(word, 1);
}

}  // namespace pressure
