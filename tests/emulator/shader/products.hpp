// What the tests of both matrix units share.
#pragma once

#include "harness.hpp"

template <class Factor, class Sums, class Multiply>
__global__ void multiplyTwice(const Factor* a, const Factor* b, Sums* sums, Multiply multiply) {
  const U32 lane = threadIdx.x;
  // The first product starts from a constant, and the second from registers.
  sums[lane] = multiply(a[lane], b[lane], Sums{});
  sums[blockDim.x + lane] = multiply(a[lane], b[lane], sums[blockDim.x + lane]);
}

// Holds a small whole number as a bfloat16.
struct Bfloat {
  explicit Bfloat(int value) : bits(std::bit_cast<U32>(static_cast<float>(value)) >> 16) {}
  U16 bits;
};

// From -8 to 7.
inline int noise(U32 index) { return static_cast<int>(index * 2654435761U >> 28) - 8; }
