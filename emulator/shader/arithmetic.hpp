// Integer operations that the scalar, vector and matrix units and atomics have in common.
#pragma once

#include <algorithm>
#include <limits>

#include "instruction.hpp"

namespace hipshot::emulator::shader {

template <class T>
inline constexpr U32 kBitCount = sizeof(T) * 8;

template <class T>
T identity(T a) {
  return a;
}
template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T multiply(T a, T b) {
  return a * b;
}
template <class T>
T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T greater(T a, T b) {
  return a > b ? a : b;
}
template <class T>
T bitNot(T a) {
  return ~a;
}
template <class T>
T bitAnd(T a, T b) {
  return a & b;
}
template <class T>
T bitOr(T a, T b) {
  return a | b;
}
template <class T>
T bitXor(T a, T b) {
  return a ^ b;
}
template <class T>
T bitXnor(T a, T b) {
  return ~(a ^ b);
}
template <class T>
T shiftLeft(T a, U32 count) {
  return a << count % kBitCount<T>;
}
template <class T>
T shiftRight(T a, U32 count) {
  return a >> count % kBitCount<T>;
}

template <class T>
T multiplyHigh(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, I64, U64>;
  return static_cast<T>(Wide{a} * b >> 32);
}

inline Flagged<U32> addWithCarry(U32 a, U32 b, bool carry) {
  const U32 sum = a + b + U32{carry};
  return {sum, carry ? sum <= a : sum < a};
}

inline Flagged<U32> subtractWithBorrow(U32 a, U32 b, bool borrow) {
  return {a - b - U32{borrow}, borrow ? a <= b : a < b};
}

template <class T>
T bitMask(U32 width, U32 offset) {
  return shiftLeft<T>(shiftLeft<T>(1, width) - 1, offset);
}

// Sign-extends if T is signed.
template <class T>
T extractBits(T a, U32 offset, U32 width) {
  if (width == 0) return 0;
  const U32 unused = kBitCount<T> - std::min(width, kBitCount<T>);
  return static_cast<T>(bitsOf(shiftRight(a, offset)) << unused) >> unused;
}

// A part of fewer than 32 bits.
inline I32 extendPart(U32 word, U32 offset, U32 width, bool isSigned) {
  const U32 part = field(word, offset, width);
  return isSigned ? signExtend(part, width) : static_cast<I32>(part);
}

template <class T>
T saturate(I64 exact) {
  return static_cast<T>(
      std::clamp<I64>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

template <class T>
T reverseBits(T a) {
  // Swaps neighbouring bits, then pairs, then nibbles, and so on.
  for (U32 step = 1; step < kBitCount<T>; step *= 2) {
    const T low = ~T{0} / ((T{1} << step) + 1);
    a = (a & low) << step | (a >> step & low);
  }
  return a;
}

template <class T>
I32 trailingZeros(T a) {
  return a == 0 ? -1 : std::countr_zero(a);
}

// For a signed T, the leading bits that equal the sign.
template <class T>
I32 leadingZeros(T a) {
  if constexpr (std::is_signed_v<T>) a = a < 0 ? ~a : a;
  return a == 0 ? -1 : std::countl_zero(bitsOf(a));
}

}  // namespace hipshot::emulator::shader
