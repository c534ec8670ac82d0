// Runs one C++ expression on the host and on the device, and compares.
#pragma once

#include <hip/hip_runtime.h>

#include <bit>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

using U8 = uint8_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;
using I8 = int8_t;
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using Half = _Float16;

template <class T, U32 kCount>
using Vector __attribute__((ext_vector_type(kCount))) = T;

// Work-items that fill one wave of 64, or two of 32.
inline constexpr U32 kLanes = 64;

inline void finishKernels() {
  REQUIRE(hipGetLastError() == hipSuccess);
  REQUIRE(hipDeviceSynchronize() == hipSuccess);
}

// Zeroed memory that the host and the device both reach.
template <class T>
class Shared : public std::span<T> {
 public:
  explicit Shared(size_t count) : std::span<T>(allocate(count), count) {}
  Shared(const Shared&) = delete;
  ~Shared() { (void)hipHostFree(this->data()); }

 private:
  static T* allocate(size_t count) {
    void* memory = nullptr;
    REQUIRE(hipHostMalloc(&memory, count * sizeof(T)) == hipSuccess);
    return static_cast<T*>(std::memset(memory, 0, count * sizeof(T)));
  }
};

template <class T>
inline constexpr bool kIsFloating = std::is_floating_point_v<T> || std::is_same_v<T, Half>;

template <class T>
T fromBits(U64 bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

// Every pair of T's edge values, then random bits, then random values of everyday size.
template <class T>
struct Samples {
  static constexpr U32 kCount = 4000;  // the last wave is partial

  Samples() {
    constexpr U64 kSign = U64{1} << (sizeof(T) * 8 - 1);
    std::vector<T> edges;
    for (const U64 bits : {U64{0}, U64{1}, U64{31}, kSign, kSign + 1, kSign - 1, ~U64{0}}) {
      edges.push_back(fromBits<T>(bits));
    }
    if constexpr (kIsFloating<T>) {
      for (const double value : {0.5, 1.0, 1.5, 2.0, 2.5, 3.0, HUGE_VAL}) {
        edges.insert(edges.end(), {static_cast<T>(value), static_cast<T>(-value)});
      }
      edges.push_back(fromBits<T>(kSign - kSign / 16 - 1));
    }
    std::mt19937_64 random(sizeof(T));
    const auto draw = [&](U32 index) {
      if (index < kCount * 2 / 3) return fromBits<T>(random());
      if constexpr (kIsFloating<T>) {
        return static_cast<T>(std::normal_distribution(0.0, 4.0)(random));
      } else {
        return static_cast<T>(random() >> random() % 64);
      }
    };
    for (U32 index = 0; index < kCount; ++index) {
      const bool isEdge = index < edges.size() * edges.size();
      a[index] = quiet(isEdge ? edges[index / edges.size()] : draw(index));
      b[index] = quiet(isEdge ? edges[index % edges.size()] : draw(index));
      c[index] = quiet(draw(index));
    }
  }

  // C++ leaves open what a signalling NaN does.
  static T quiet(T value) {
    if constexpr (kIsFloating<T>) {
      if (std::isnan(static_cast<double>(value))) return static_cast<T>(NAN);
    }
    return value;
  }

  Shared<T> a{kCount};
  Shared<T> b{kCount};
  Shared<T> c{kCount};
};

// With one sample per workgroup the values are uniform, and the compiler uses the scalar unit.
template <bool kUniform, class T, class Result, class Function>
__global__ void evaluate(const T* __restrict__ a, const T* __restrict__ b, const T* __restrict__ c,
                         Result* __restrict__ results, Function function) {
  const U32 index = kUniform ? blockIdx.x : blockIdx.x * kLanes + threadIdx.x;
  if (index < Samples<T>::kCount) results[index] = function(a[index], b[index], c[index]);
}

// Floating-point values agree if both are NaN, or they are at most `ulps` values apart.
template <class T>
bool agree(T expected, T actual, U64 ulps) {
  if constexpr (kIsFloating<T>) {
    const auto isNan = [](T value) { return std::isnan(static_cast<double>(value)); };
    if (isNan(expected) || isNan(actual)) return isNan(expected) && isNan(actual);
  }
  U64 first = 0;
  U64 second = 0;
  std::memcpy(&first, &expected, sizeof(T));
  std::memcpy(&second, &actual, sizeof(T));
  if (ulps == 0) return first == second;
  constexpr U64 kSign = U64{1} << (sizeof(T) * 8 - 1);
  if (((first ^ second) & kSign) != 0) return (first & ~kSign) + (second & ~kSign) <= ulps;
  return std::max(first, second) - std::min(first, second) <= ulps;
}

template <class T>
std::string describe(T value) {
  if constexpr (kIsFloating<T>) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%a", static_cast<double>(value));
    return text.data();
  } else {
    return std::to_string(value);
  }
}

template <class T, class Result>
void compare(const char* text, const Samples<T>& samples, const std::vector<Result>& expected,
             std::span<Result> actual, U64 ulps) {
  finishKernels();
  std::string firstMismatch;
  for (U32 index = 0; index < expected.size() && firstMismatch.empty(); ++index) {
    if (agree(expected[index], actual[index], ulps)) continue;
    firstMismatch = std::string(text) + " with a=" + describe(samples.a[index]) +
                    " b=" + describe(samples.b[index]) + " c=" + describe(samples.c[index]) +
                    " is " + describe(actual[index]) + ", not " + describe(expected[index]);
  }
  INFO(firstMismatch);
  CHECK(firstMismatch.empty());
}

template <class T, class Function>
void checkAgainstHost(const char* text, const Samples<T>& samples, U64 ulps, Function function) {
  constexpr U32 kCount = Samples<T>::kCount;
  using Result = decltype(function(T{}, T{}, T{}));
  using Stored = std::conditional_t<std::is_same_v<Result, bool>, U8, Result>;
  const auto& [a, b, c] = std::tuple(samples.a.data(), samples.b.data(), samples.c.data());
  std::vector<Stored> expected(kCount);
  for (U32 index = 0; index < kCount; ++index) {
    expected[index] = function(a[index], b[index], c[index]);
  }

  const Shared<Stored> perLane(kCount);
  evaluate<false><<<kCount / kLanes + 1, kLanes>>>(a, b, c, perLane.data(), function);
  compare<T, Stored>(text, samples, expected, perLane, ulps);
  if constexpr (std::is_integral_v<T> && sizeof(T) >= 4) {
    const Shared<Stored> uniform(kCount);
    evaluate<true><<<kCount, 1>>>(a, b, c, uniform.data(), function);
    compare<T, Stored>(text, samples, expected, uniform, ulps);
  }
}

// Both take an expression of a, b and c, and need `T` and `samples` in scope.
#define CHECK_CLOSE(ulps, ...)                                                            \
  checkAgainstHost(#__VA_ARGS__, samples, ulps,                                           \
                   []([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) { \
                     return __VA_ARGS__;                                                  \
                   })
#define CHECK_SAME(...) CHECK_CLOSE(0, __VA_ARGS__)

template <class Function>
__global__ void onEachLane(U64* results, Function function) {
  results[threadIdx.x] = function(threadIdx.x);
}

// Of the kernels in this program, whatever the device prefers.
inline U32 waveSize() {
  const Shared<U64> size(1);
  onEachLane<<<1, 1>>>(size.data(),
                       [] __device__(U32) { return __builtin_amdgcn_wavefrontsize(); });
  finishKernels();
  return size[0];
}

inline bool isRdna() {
  hipDeviceProp_t properties{};
  REQUIRE(hipGetDeviceProperties(&properties, 0) == hipSuccess);
  return properties.major >= 10;
}

template <class Function, class Expected>
void checkLanes(const char* text, Function onDevice, Expected expected) {
  const Shared<U64> results(waveSize());
  onEachLane<<<1, results.size()>>>(results.data(), onDevice);
  finishKernels();
  for (U32 lane = 0; lane < results.size(); ++lane) {
    INFO(text << " in lane " << lane);
    REQUIRE(results[lane] == expected(lane));
  }
}

// Both are expressions of `lane`. The first runs in one full wave.
#define CHECK_LANES(onDevice, expected)                                      \
  checkLanes(                                                                \
      #onDevice, [=]([[maybe_unused]] U32 lane) -> U64 { return onDevice; }, \
      [=]([[maybe_unused]] U32 lane) -> U64 { return expected; })
