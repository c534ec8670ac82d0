// RDNA's dot products and matrix unit, in waves of either size.
#include <algorithm>

#include "products.hpp"

namespace {

// The sum of `c` and the products of the `kWidth`-bit parts.
template <U32 kWidth, bool kSignedA, bool kSignedB, bool kClamps>
__host__ __device__ I32 mixedDot(I32 a, I32 b, I32 c) {
#ifdef __HIP_DEVICE_COMPILE__
  return kWidth == 8 ? __builtin_amdgcn_sudot4(kSignedA, a, kSignedB, b, c, kClamps)
                     : __builtin_amdgcn_sudot8(kSignedA, a, kSignedB, b, c, kClamps);
#else
  const auto top = [](I32 word, bool isSigned) {
    return (isSigned ? I64{word} : I64{static_cast<U32>(word)}) >> (32 - kWidth);
  };
  I64 sum = c;
  for (U32 above = 0; above < 32; above += kWidth) {
    sum += top(a << above, kSignedA) * top(b << above, kSignedB);
  }
  return static_cast<I32>(kClamps ? std::clamp<I64>(sum, INT32_MIN, INT32_MAX) : sum);
#endif
}

__device__ Vector<Half, 2> halves(U32 low, U32 high) {
  return {static_cast<Half>(low), static_cast<Half>(high)};
}

__host__ __device__ I16 bfloatOf(U32 whole) {
  return static_cast<I16>(std::bit_cast<U32>(static_cast<float>(whole)) >> 16);
}

// Sixteen elements of a factor. `Input` is U8 for 4-bit integers, which go two to a byte.
template <class Input>
struct Line {
  static constexpr bool kIsPacked = std::is_same_v<Input, U8>;

  void set(U32 k, int value) {
    if constexpr (kIsPacked) {
      elements[k / 2] |= (value & 15) << k % 2 * 4;
    } else {
      elements[k] = static_cast<Input>(value);
    }
  }

  Input elements[kIsPacked ? 8 : 16];
};

struct Variant {
  U32 half = 0;       // of a register, for sums of 16 bits
  int offsetOfB = 0;  // makes its elements unsigned
  int divisor = 1;    // keeps the sums exact in few bits
};

template <class Sum>
bool holds(const Sum& actual, int expected) {
  const auto wanted = static_cast<Sum>(expected);
  return std::bit_cast<std::array<U8, sizeof(Sum)>>(actual) ==
         std::bit_cast<std::array<U8, sizeof(Sum)>>(wanted);
}

// Lays the matrices out as AMD's manual has them. `Sums` are one lane's.
template <class Input, class Factor, class Sum, class Sums, class Multiply>
void checkProduct(const char* name, Variant variant, Multiply multiply) {
  constexpr U32 kPerLane = sizeof(Sums) / sizeof(Sum);
  constexpr U32 kPerRegister = 4 / sizeof(Sum);
  const U32 lanes = waveSize();
  const auto a = [&](U32 row, U32 k) { return noise(row * 16 + k) / variant.divisor; };
  const auto b = [&](U32 k, U32 column) {
    return noise(256 + column * 16 + k) / variant.divisor + variant.offsetOfB;
  };
  const Shared<Line<Input>> lines(2 * size_t{lanes});
  for (U32 lane = 0; lane < lanes; ++lane) {
    for (U32 k = 0; k < 16; ++k) {
      lines[lane].set(k, a(lane % 16, k));
      lines[lanes + lane].set(k, b(k, lane % 16));
    }
  }
  const Shared<Sum> sums(2 * size_t{lanes} * kPerLane);
  for (U32 index = 0; index < sums.size(); ++index) sums[index] = static_cast<Sum>(noise(index));
  const auto* factors = reinterpret_cast<const Factor*>(lines.data());
  multiplyTwice<<<1, lanes>>>(factors, factors + lanes, reinterpret_cast<Sums*>(sums.data()),
                              multiply);
  finishKernels();

  U32 wrong = 0;
  for (U32 index = 0; index < lanes * kPerLane; ++index) {
    const U32 lane = index / kPerLane;
    const U32 row = index % kPerLane / kPerRegister * (lanes / 16) + lane / 16;
    const bool isWritten = index % kPerRegister == variant.half;
    int product = 0;
    for (U32 k = 0; k < 16 && isWritten; ++k) product += a(row, k) * b(k, lane % 16);
    const U32 second = lanes * kPerLane + index;
    wrong += (isWritten && !holds(sums[index], product)) ||
             !holds(sums[second], noise(second) + product);
  }
  INFO(name);
  CHECK(wrong == 0);
}

#ifdef WAVE64
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w64
constexpr U32 kSumRegisters = 4;
#else
#define WMMA(name) __builtin_amdgcn_wmma_##name##_w32
constexpr U32 kSumRegisters = 8;
#endif

// The last argument is an expression of a, b and c.
#define CHECK_PRODUCT(Input, Factor, Sum, Sums, variant, ...) \
  checkProduct<Input, Factor, Sum, Sums>(                     \
      #__VA_ARGS__, variant, [] __device__(auto a, auto b, auto c) { return __VA_ARGS__; })

}  // namespace

TEST_CASE("dot products of signed and unsigned parts") {
  using T = I32;
  const Samples<T> samples;
  CHECK_SAME(mixedDot<8, true, true, false>(a, b, c));
  CHECK_SAME(mixedDot<8, true, false, true>(a, b, c));
  CHECK_SAME(mixedDot<8, false, true, false>(a, b, c));
  CHECK_SAME(mixedDot<4, false, false, true>(a, b, c));
  CHECK_SAME(mixedDot<4, true, false, false>(a, b, c));
}

TEST_CASE("dot products of halves and bfloats") {
  using Bfloats = Vector<I16, 2>;
  CHECK_LANES(__builtin_amdgcn_fdot2(halves(lane, 3), halves(2, lane), 7, false), 5 * lane + 7);
  CHECK_LANES(static_cast<U32>(__builtin_amdgcn_fdot2_f16_f16(halves(lane, 3), halves(2, lane), 7)),
              5 * lane + 7);
  CHECK_LANES(__builtin_amdgcn_fdot2_f32_bf16(Bfloats{bfloatOf(lane), bfloatOf(3)},
                                              Bfloats{bfloatOf(2), bfloatOf(lane)}, 7, false),
              5 * lane + 7);
  CHECK_LANES(__builtin_amdgcn_fdot2_bf16_bf16(Bfloats{bfloatOf(lane), bfloatOf(1)},
                                               Bfloats{bfloatOf(2), bfloatOf(lane)}, bfloatOf(7)),
              bfloatOf(3 * lane + 7));
}

TEST_CASE("wave matrix products") {
  using Halves = Vector<Half, 16>;
  using Bfloats = Vector<I16, 16>;
  using Bytes = Vector<I32, 4>;
  using Nibbles = Vector<I32, 2>;
  using FloatSums = Vector<float, kSumRegisters>;
  using IntegerSums = Vector<I32, kSumRegisters>;
  using HalfSums = Vector<Half, 2 * kSumRegisters>;
  using BfloatSums = Vector<I16, 2 * kSumRegisters>;
  constexpr Variant kPlain;
  constexpr Variant kHigh{.half = 1};
  constexpr Variant kSmall{.divisor = 3};
  constexpr Variant kBytes{.offsetOfB = 128};
  constexpr Variant kNibbles{.offsetOfB = 8};
  CHECK_PRODUCT(Half, Halves, float, FloatSums, kPlain, WMMA(f32_16x16x16_f16)(a, b, c));
  CHECK_PRODUCT(Bfloat, Bfloats, float, FloatSums, kPlain, WMMA(f32_16x16x16_bf16)(a, b, c));
  CHECK_PRODUCT(Half, Halves, Half, HalfSums, kPlain, WMMA(f16_16x16x16_f16_tied)(a, b, c, false));
  CHECK_PRODUCT(Half, Halves, Half, HalfSums, kHigh, WMMA(f16_16x16x16_f16_tied)(a, b, c, true));
  CHECK_PRODUCT(Bfloat, Bfloats, Bfloat, BfloatSums, kSmall,
                WMMA(bf16_16x16x16_bf16_tied)(a, b, c, false));
  CHECK_PRODUCT(I8, Bytes, I32, IntegerSums, kPlain,
                WMMA(i32_16x16x16_iu8)(true, a, true, b, c, true));
  CHECK_PRODUCT(I8, Bytes, I32, IntegerSums, kBytes,
                WMMA(i32_16x16x16_iu8)(true, a, false, b, c, false));
  CHECK_PRODUCT(U8, Nibbles, I32, IntegerSums, kNibbles,
                WMMA(i32_16x16x16_iu4)(true, a, false, b, c, false));
}
