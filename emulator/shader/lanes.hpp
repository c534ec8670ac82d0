// A vector register, and the means to loop over its lanes with the host's widest instructions.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <type_traits>

namespace hipshot::emulator::shader {

using U8 = uint8_t;
using U16 = uint16_t;
using U32 = uint32_t;
using U64 = uint64_t;
using I8 = int8_t;
using I16 = int16_t;
using I32 = int32_t;
using I64 = int64_t;
using Half = _Float16;

// The unsigned integer as wide as T.
template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 8, U64,
    std::conditional_t<sizeof(T) == 4, U32, std::conditional_t<sizeof(T) == 2, U16, U8>>>;

template <class T>
constexpr BitsOf<T> bitsOf(T value) {
  return std::bit_cast<BitsOf<T>>(value);
}

// Takes as many low bits as T has.
template <class T>
constexpr T fromBits(U64 bits) {
  return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
}

// `count` (below 32) bits of `word`, starting at `first`.
constexpr U32 field(U32 word, U32 first, U32 count = 1) {
  return (word >> first) & ((1U << count) - 1);
}

constexpr I32 signExtend(U32 value, U32 width) {
  return static_cast<I32>(value << (32 - width)) >> (32 - width);
}

// The upper half of a float.
struct Bfloat {
  U16 bits;

  explicit operator float() const { return fromBits<float>(U32{bits} << 16); }

  static Bfloat nearestTo(float a) {
    constexpr U32 kQuiet = 1U << 22;
    const U32 word = bitsOf(a);
    const U32 rounded = std::isnan(a) ? word | kQuiet : word + 0x7fff + field(word, 16);
    return {static_cast<U16>(rounded >> 16)};
  }
};

// A wave of 32 has registers of this width too. What lies in their upper lanes means nothing.
inline constexpr U32 kLanes = 64;
inline constexpr U64 kAllLanes = ~U64{0};

// A 64-bit value takes two consecutive registers, low word first.
struct alignas(64) Lanes {
  U32 word[kLanes];

  U32& operator[](size_t lane) { return word[lane]; }
  U32 operator[](size_t lane) const { return word[lane]; }
};

template <class T>
[[gnu::always_inline]] inline T readLane(const Lanes* registers, size_t lane) {
  if constexpr (sizeof(T) == 8) {
    return fromBits<T>(registers[0][lane] | U64{registers[1][lane]} << 32);
  } else {
    return fromBits<T>(registers[0][lane]);
  }
}

// A narrow value clears the rest of its word.
template <class T>
[[gnu::always_inline]] inline void writeLane(Lanes* registers, size_t lane, T value) {
  registers[0][lane] = static_cast<U32>(bitsOf(value));
  if constexpr (sizeof(T) == 8) registers[1][lane] = bitsOf(value) >> 32;
}

// A short loop that is unrolled first is never vectorised.
#ifdef __clang__
#define INDEPENDENT_STEPS _Pragma("clang loop vectorize(assume_safety) unroll(disable)")
#else
#define INDEPENDENT_STEPS _Pragma("GCC ivdep")
#endif

// No lane's step may depend on another's. A lane may overwrite what it has read.
#define FOR_ALL_LANES(lane) INDEPENDENT_STEPS for (size_t lane = 0; lane < kLanes; ++lane)

// The same for the first 32 or 64 lanes, where the rest must be left alone.
#define FOR_FIRST_LANES(count, lane)                   \
  for (size_t first = 0; first < (count); first += 32) \
  INDEPENDENT_STEPS for (size_t lane = first; lane < first + 32; ++lane)

template <class Visit>
[[gnu::always_inline]] inline void forLanesIn(U64 mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(static_cast<U32>(std::countr_zero(mask)));
}

template <class Visit>
[[gnu::always_inline]] inline void forLanesDownwardsIn(U64 mask, Visit visit) {
  for (; mask != 0; mask ^= std::bit_floor(mask)) visit(static_cast<U32>(std::bit_width(mask) - 1));
}

// Compiles an always-inline function once per instruction set, which target_clones cannot do for
// templates.
template <auto Body>
struct Clones;

template <class Result, class... Arguments, Result (*Body)(Arguments...)>
struct Clones<Body> {
  [[gnu::target("avx512f,avx512bw,avx512cd,avx512dq,avx512vl,fma,f16c,bmi,bmi2")]]
  static Result avx512(Arguments... arguments) {
    return Body(arguments...);
  }
  [[gnu::target("avx2,fma,f16c,bmi,bmi2")]] static Result avx2(Arguments... arguments) {
    return Body(arguments...);
  }
  static Result baseline(Arguments... arguments) { return Body(arguments...); }
};

enum class HostVectors { kBaseline, kAvx2, kAvx512 };

inline HostVectors hostVectors() {
  if (__builtin_cpu_supports("x86-64-v4")) return HostVectors::kAvx512;
  return __builtin_cpu_supports("x86-64-v3") ? HostVectors::kAvx2 : HostVectors::kBaseline;
}

// The best clone of `Body` that this host can run.
template <auto Body>
auto widest() {
  switch (hostVectors()) {
    case HostVectors::kAvx512: return &Clones<Body>::avx512;
    case HostVectors::kAvx2: return &Clones<Body>::avx2;
    default: return &Clones<Body>::baseline;
  }
}

}  // namespace hipshot::emulator::shader
