// The kernels of the pressure tests. The host names them only by address.

#pragma once

#include <hip/hip_runtime_api.h>

#include <cstdint>

namespace pressure {

struct Ballast {
  char bytes[3800];
};

// These reach their words at system scope, so the host and other queues see them at once.
__global__ void add(unsigned* word, unsigned amount);
__global__ void copyWord(unsigned* to, const unsigned* from);
__global__ void spinUntil(const unsigned* word, unsigned least);
// Adds one, and stays until that many have.
__global__ void meet(unsigned* arrivals, unsigned expected);

__global__ void addWithBallast(unsigned* word, unsigned amount, Ballast ballast);
// Adds one after that many ticks of the wall clock.
__global__ void addSlowly(unsigned* word, std::uint64_t ticks);
// Each workgroup adds one after a barrier of the whole grid.
__global__ void addAfterGridBarrier(unsigned* word);

}  // namespace pressure
