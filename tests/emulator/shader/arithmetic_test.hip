#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>

#include "harness.hpp"

namespace {

template <class T>
using Vector2 __attribute__((ext_vector_type(2))) = T;

// Both halves of a packed result, in one value.
template <class T>
__host__ __device__ T mix(Vector2<T> pair) {
  return pair.x * 2 - pair.y;
}

__host__ __device__ U32 collatzSteps(U32 start) {
  U32 steps = 0;
  for (U64 value = start % 1000; value > 1; ++steps) {
    if (steps == start % 97) break;
    value = value % 2 == 0 ? value / 2 : value * 3 + 1;
  }
  return steps;
}

__host__ __device__ U32 choose(U32 a, U32 b) {
  switch (a % 7) {
    case 0: return b;
    case 1: return collatzSteps(b);
    case 2:
    case 5: return a * b;
    default: return a - b;
  }
}

[[gnu::noinline]] __host__ __device__ U32 fibonacci(U32 n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

[[gnu::noinline]] __host__ __device__ U32 triple(U32 n) { return n * 3; }

// Small arrays stay in registers, which the hardware indexes; large ones go to scratch.
template <class Element, U32 kSize>
__host__ __device__ U32 shuffleArray(U32 a, U32 b, U32 c) {
  Element array[kSize];
  for (U32 index = 0; index < kSize; ++index) array[index] = static_cast<Element>(a * index);
  array[b % kSize] = static_cast<Element>(c);
  return array[c % kSize] + array[a % kSize];
}

}  // namespace

TEMPLATE_TEST_CASE("unsigned arithmetic", "", U16, U32, U64) {
  using T = TestType;
  constexpr T kBits = sizeof(T) * 8;
  const Samples<T> samples;
  CHECK_SAME(T(a + b + c));
  CHECK_SAME(T(a - b));
  CHECK_SAME(T(1U * a * b + c));
  CHECK_SAME(T(b == 0 ? 0 : a / b + a % b));
  CHECK_SAME(T(a / 7));
  CHECK_SAME(T((a & b) | (c & ~b)));
  CHECK_SAME(T(~(a ^ b) + (~a | c)));
  CHECK_SAME(T((a << b % kBits) ^ (a >> c % kBits)));
  CHECK_SAME(T(a >> 3 & 0x1f));
  CHECK_SAME(std::rotl(a, static_cast<int>(b % kBits)));
  CHECK_SAME(T(std::min(std::max(a, b), c)));
  CHECK_SAME((a < b) + 2 * (a <= c) + 4 * (a == b) + 8 * (b > c) + 16 * (a >= b));
  CHECK_SAME(std::popcount(a) + 100 * std::countl_zero(b) + 10000 * std::countr_zero(c));
  CHECK_SAME(__builtin_elementwise_bitreverse(a));
  CHECK_SAME(T(a + b) < a ? T(~T{0}) : T(a + b));
  CHECK_SAME(a > b ? T(a - b) : T{0});
}

TEMPLATE_TEST_CASE("signed arithmetic", "", I8, I16, I32, I64) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_SAME(T(b == 0 || b == -1 ? 0 : a / b ^ a % b));
  CHECK_SAME(T(a >> (b & (sizeof(T) * 8 - 1))));
  CHECK_SAME(T(std::max(std::min(a, b), std::min(std::max(a, b), c))));
  CHECK_SAME((a < b) + 2 * (a <= c) + 4 * (a != b) + 8 * (b > -5));
  CHECK_SAME(T(a / 2 < 0 ? -(a / 2) : a / 2));
  CHECK_SAME(I64{a} / 4 - I8(b) + I16(c >> 4));
}

TEST_CASE("wide products, bytes and packed integers") {
  using T = U32;
  const Samples<T> samples;
  CHECK_SAME(U64{a} * b + c);
  CHECK_SAME(I64{I32(a)} * I32(b) + I32(c));
  CHECK_SAME(U64(static_cast<unsigned __int128>(U64{a} << 32 | c) * (U64{b} << 32 | a) >> 64));
  CHECK_SAME((a & 0xffffff) * (b & 0xffffff) + c);
  CHECK_SAME(I64{I32(a << 8) >> 8} * (I32(b << 8) >> 8));
  CHECK_SAME(__builtin_bswap32(a) ^ __builtin_bswap16(b));
  CHECK_SAME((a >> 8 & 0xff) + (b >> 16) + I8(c >> 16));
  CHECK_SAME((a & 0xff00ff) | (b >> 24) << 8 | (c & 0xff) << 24);
  CHECK_SAME(__builtin_elementwise_add_sat(I32(a), I32(b)));
  CHECK_SAME(std::bit_cast<U32>(std::bit_cast<Vector2<U16>>(a) * std::bit_cast<Vector2<U16>>(b).yx +
                                (std::bit_cast<Vector2<U16>>(c) >> 3) - 7));
  CHECK_SAME(std::bit_cast<U32>(__builtin_elementwise_sub_sat(std::bit_cast<Vector2<I16>>(a),
                                                              std::bit_cast<Vector2<I16>>(b))));
}

TEMPLATE_TEST_CASE("floating-point arithmetic is exact", "", Half, float, double) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_SAME(T(T(a + b) - c));
  CHECK_SAME(T(a * -b));
  CHECK_SAME(T(T(__builtin_elementwise_abs(a) * T(0.5)) + T(3.25)));
  CHECK_CLOSE(sizeof(T) == 2 ? 1 : 0, T(a / b));  // a half's quotient is approximate by design
  CHECK_SAME(T(__builtin_elementwise_min(a, b) + T(0)));
  CHECK_SAME(T(__builtin_elementwise_max(__builtin_elementwise_max(a, b), c) + T(0)));
  CHECK_SAME(T(__builtin_elementwise_min(__builtin_elementwise_max(T(a * b), T(0)), T(1)) + T(0)));
  CHECK_SAME(__builtin_elementwise_copysign(a, b));
  CHECK_SAME(T(__builtin_elementwise_floor(a) + __builtin_elementwise_ceil(b)));
  CHECK_SAME(T(__builtin_elementwise_trunc(a) + __builtin_elementwise_rint(b)));
  CHECK_SAME((a < b) + 2 * !(a <= c) + 4 * (a == b) + 8 * (b != c) + 16 * (a >= -b));
  CHECK_SAME(__builtin_isnan(a) + 2 * __builtin_isinf(b) + 4 * __builtin_isnormal(a));
  CHECK_SAME(a > b ? T(-c) : b);
  CHECK_SAME(mix<T>(Vector2<T>{a, b} * Vector2<T>{c, -a} + Vector2<T>{b, 1}.yx + T(2)));
}

TEMPLATE_TEST_CASE("exact library functions", "", float, double) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_SAME(std::fma(a, b, c));
  CHECK_SAME(std::sqrt(a));
  CHECK_SAME(std::round(a));
  CHECK_SAME(std::fmod(a, b));
  CHECK_SAME(std::ldexp(a, std::abs(b) < 100 ? static_cast<int>(b * 30) : -9));
  CHECK_SAME([](T value) {
    int exponent = 0;
    const T mantissa = std::frexp(value, &exponent);
    return mantissa + static_cast<T>(exponent);
  }(a));
  // Quotients at and near the subnormal range, where division rescales.
  CHECK_SAME(a * std::numeric_limits<T>::min() / b);
  CHECK_SAME(a / (b * (std::numeric_limits<T>::max() / 8)));
}

TEMPLATE_TEST_CASE("the math library", "", float, double) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_CLOSE(2, std::exp(a));
  CHECK_CLOSE(3, std::log(a));
  CHECK_CLOSE(2, std::expm1(a));
  CHECK_CLOSE(3, std::log1p(a));
  CHECK_CLOSE(2, std::pow(a, b));
  CHECK_CLOSE(2, std::sin(a));
  CHECK_CLOSE(2, std::cos(a));
  CHECK_CLOSE(4, std::tan(a));
  CHECK_CLOSE(4, std::asin(a));
  CHECK_CLOSE(4, std::atan2(a, b));
  CHECK_CLOSE(4, std::tanh(a));
  CHECK_CLOSE(4, std::erf(a));
  CHECK_CLOSE(4, std::cbrt(a));
  CHECK_CLOSE(2, std::hypot(a, b));
}

TEMPLATE_TEST_CASE("conversions from floating point", "", Half, float, double) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_SAME(static_cast<Half>(a));
  CHECK_SAME(static_cast<float>(a) * static_cast<float>(b));
  CHECK_SAME(static_cast<double>(a));
  CHECK_SAME(std::fma(static_cast<float>(a), static_cast<float>(-b), 0.75F));
  CHECK_SAME(a > -3e4 && a < 3e4 ? static_cast<I16>(a) : I16{0});
  CHECK_SAME(a > -2e9 && a < 2e9 ? static_cast<I32>(a) : 0);
  CHECK_SAME(a > 0 && a < 4e9 ? static_cast<U32>(a) : 0);
  CHECK_SAME(a > -9e18 && a < 9e18 ? static_cast<I64>(a) : 0);
}

TEMPLATE_TEST_CASE("conversions to floating point", "", U8, I16, I32, U32, I64) {
  using T = TestType;
  const Samples<T> samples;
  CHECK_SAME(static_cast<Half>(a));
  CHECK_SAME(static_cast<float>(a) + static_cast<float>(b >> 4 >> 4 & 0xff));
  CHECK_SAME(static_cast<double>(a));
}

TEST_CASE("control flow, calls and private arrays") {
  using T = U32;
  const Samples<T> samples;
  CHECK_SAME(collatzSteps(a));
  CHECK_SAME(choose(a, b));
  CHECK_SAME(fibonacci(a % 8));
  CHECK_SAME((a % 2 == 0 ? fibonacci : triple)(b % 6));
  CHECK_SAME(shuffleArray<U32, 16>(a, b, c));
  CHECK_SAME(shuffleArray<U32, 100>(a, b, c));
  CHECK_SAME(shuffleArray<I8, 77>(a, b, c));
}
