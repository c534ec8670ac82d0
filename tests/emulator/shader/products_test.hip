// gfx9's dot products and matrix unit.
#include <algorithm>

#include "products.hpp"

namespace {

// The sum of `c` and the products of the `kWidth`-bit parts, signed if T is.
template <class T, U32 kWidth, bool kClamps>
__host__ __device__ T dot(T a, T b, T c) {
#ifdef __HIP_DEVICE_COMPILE__
  if constexpr (kWidth == 16 && std::is_signed_v<T>) {
    return __builtin_amdgcn_sdot2(std::bit_cast<Vector<I16, 2>>(a),
                                  std::bit_cast<Vector<I16, 2>>(b), c, kClamps);
  } else if constexpr (kWidth == 16) {
    return __builtin_amdgcn_udot2(std::bit_cast<Vector<U16, 2>>(a),
                                  std::bit_cast<Vector<U16, 2>>(b), c, kClamps);
  } else if constexpr (std::is_signed_v<T>) {
    return kWidth == 8 ? __builtin_amdgcn_sdot4(a, b, c, kClamps)
                       : __builtin_amdgcn_sdot8(a, b, c, kClamps);
  } else {
    return kWidth == 8 ? __builtin_amdgcn_udot4(a, b, c, kClamps)
                       : __builtin_amdgcn_udot8(a, b, c, kClamps);
  }
#else
  I64 sum = c;
  for (U32 above = 0; above < 32; above += kWidth) {
    sum += I64{a << above >> (32 - kWidth)} * (b << above >> (32 - kWidth));
  }
  using Limits = std::numeric_limits<T>;
  return static_cast<T>(kClamps ? std::clamp<I64>(sum, Limits::min(), Limits::max()) : sum);
#endif
}

template <class T>
void checkDotProducts() {
  const Samples<T> samples;
  CHECK_SAME(dot<T, 16, false>(a, b, c));
  CHECK_SAME(dot<T, 16, true>(a, b, c));
  CHECK_SAME(dot<T, 8, false>(a, b, c));
  CHECK_SAME(dot<T, 8, true>(a, b, c));
  CHECK_SAME(dot<T, 4, false>(a, b, c));
  CHECK_SAME(dot<T, 4, true>(a, b, c));
}

// Of (a, b) and (c, a), plus one.
__host__ __device__ float dotOfHalves(Half a, Half b, Half c) {
#ifdef __HIP_DEVICE_COMPILE__
  return __builtin_amdgcn_fdot2({a, b}, {c, a}, 1, false);
#else
  return static_cast<float>(double{a} * double{c} + double{b} * double{a} + 1);
#endif
}

// Lays the matrices out by the formulas of AMD's manual. Small whole numbers keep the sums exact.
template <class Input, class Factor, class Sum, U32 kSize, U32 kDepth, U32 kBlocks, class Multiply>
void checkProduct(const char* name, Multiply multiply) {
  constexpr U32 kRun = kDepth * kSize * kBlocks / kLanes;
  constexpr U32 kItems = kBlocks * kSize * kSize / kLanes;
  constexpr U32 kHeight = sizeof(Sum) == 8 ? 1 : 4;
  constexpr U32 kBlocksAcross = std::max(kLanes * kHeight / (kSize * kSize), 1U);
  constexpr U32 kGroupsAcross = kLanes / kBlocksAcross / kSize;
  constexpr U32 kGroupsDown = kSize / (kHeight * kGroupsAcross);
  const auto factorAt = [](U32 block, U32 line, U32 k) {
    return (line + kSize * (block + kBlocks * (k / kRun))) * kRun + k % kRun;
  };
  const auto sumAt = [](U32 block, U32 i, U32 j) {
    if (kItems == 1) return 16 * i + 4 * block + j;
    const U32 lane =
        j + kSize * (i / kHeight % kGroupsAcross + kGroupsAcross * (block % kBlocksAcross));
    return lane * kItems + i % kHeight +
           kHeight * (i / (kHeight * kGroupsAcross) + kGroupsDown * (block / kBlocksAcross));
  };

  constexpr U32 kInputs = kLanes * kRun;
  constexpr U32 kSums = kLanes * kItems;
  const Shared<Input> inputs(2 * size_t{kInputs});
  const Shared<Sum> sums(2 * size_t{kSums});
  for (U32 index = 0; index < inputs.size(); ++index)
    inputs[index] = static_cast<Input>(noise(index));
  for (U32 index = 0; index < sums.size(); ++index) sums[index] = static_cast<Sum>(index);
  using Sums = std::conditional_t<kItems == 1, Sum, Vector<Sum, kItems>>;
  const auto* factors = reinterpret_cast<const Factor*>(inputs.data());
  multiplyTwice<<<1, kLanes>>>(factors, factors + kLanes, reinterpret_cast<Sums*>(sums.data()),
                               multiply);
  finishKernels();

  U32 wrong = 0;
  for (U32 index = 0; index < kSums; ++index) {
    const auto [block, i, j] =
        std::array{index / kSize / kSize, index / kSize % kSize, index % kSize};
    int product = 0;
    for (U32 k = 0; k < kDepth; ++k) {
      product += noise(factorAt(block, i, k)) * noise(kInputs + factorAt(block, j, k));
    }
    const U32 at = sumAt(block, i, j);
    wrong += sums[at] != static_cast<Sum>(product) ||
             sums[kSums + at] != static_cast<Sum>(kSums + at + product);
  }
  INFO(name);
  CHECK(wrong == 0);
}

#define CHECK_PRODUCT(name, ...)                                              \
  checkProduct<__VA_ARGS__>(#name, [] __device__(auto a, auto b, auto sums) { \
    return __builtin_amdgcn_mfma_##name(a, b, sums, 0, 0, 0);                 \
  })

}  // namespace

TEST_CASE("dot products") {
  checkDotProducts<I32>();
  checkDotProducts<U32>();
  using T = Half;
  const Samples<T> samples;
  CHECK_SAME(dotOfHalves(a, b, c));
}

TEST_CASE("matrix products") {
  CHECK_PRODUCT(f32_32x32x1f32, float, float, float, 32, 1, 2);
  CHECK_PRODUCT(f32_16x16x1f32, float, float, float, 16, 1, 4);
  CHECK_PRODUCT(f32_16x16x4f32, float, float, float, 16, 4, 1);
  CHECK_PRODUCT(f32_32x32x8f16, Half, Vector<Half, 4>, float, 32, 8, 1);
  CHECK_PRODUCT(f32_4x4x4f16, Half, Vector<Half, 4>, float, 4, 4, 16);
  CHECK_PRODUCT(f32_16x16x8bf16, Bfloat, Vector<I16, 2>, float, 16, 8, 1);
  CHECK_PRODUCT(f32_16x16x16bf16_1k, Bfloat, Vector<I16, 4>, float, 16, 16, 1);
  CHECK_PRODUCT(i32_32x32x8i8, I8, I32, I32, 32, 8, 1);
  CHECK_PRODUCT(f64_16x16x4f64, double, double, double, 16, 4, 1);
  CHECK_PRODUCT(f64_4x4x4f64, double, double, double, 4, 4, 4);
}
