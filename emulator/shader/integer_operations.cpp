// What the vector unit's integer instructions compute in one lane.
#include "arithmetic.hpp"
#include "vector.hpp"

namespace hipshot::emulator::shader {
namespace {

U32 low24(U32 a) { return field(a, 0, 24); }
I32 signed24(U32 a) { return signExtend(a, 24); }

// `type` is the mnemonics' suffix for T.
template <class T>
void defineOrdered(VectorTable& table, const std::string& type) {
  table.define<compare<T>>("v_cmp_" + type);
  table.define<lesser<T>>("v_min_" + type);
  table.define<greater<T>>("v_max_" + type);
  table.define<[](T a, T b, T c) { return lesser(lesser(a, b), c); }>("v_min3_" + type);
  table.define<[](T a, T b, T c) { return greater(greater(a, b), c); }>("v_max3_" + type);
  table.define<[](T a, T b, T c) { return greater(lesser(a, b), lesser(greater(a, b), c)); }>(
      "v_med3_" + type);
  if constexpr (sizeof(T) == 4) {
    table.define<[](T a, T b, T c) { return greater(lesser(a, b), c); }>("v_minmax_" + type);
    table.define<[](T a, T b, T c) { return lesser(greater(a, b), c); }>("v_maxmin_" + type);
  }
  table.define<[](T a, T b) { return saturate<T>(I64{a} + b); }>("v_add_" + type + "_clamp");
  table.define<[](T a, T b) { return saturate<T>(I64{a} - b); }>("v_sub_" + type + "_clamp");
  table.define<[](T a, T b) { return saturate<T>(I64{b} - a); }>("v_subrev_" + type + "_clamp");
}

template <class T>
void defineShifts(VectorTable& table) {
  using Signed = std::make_signed_t<T>;
  using Count = std::conditional_t<sizeof(T) == 2, U16, U32>;
  const std::string size = std::to_string(kBitCount<T>);
  table.define<[](Count count, T a) { return shiftLeft(a, count); }>("v_lshlrev_b" + size);
  table.define<[](Count count, T a) { return shiftRight(a, count); }>("v_lshrrev_b" + size);
  table.define<[](Count count, Signed a) { return shiftRight(a, count); }>("v_ashrrev_i" + size);
}

void defineSums(VectorTable& table) {
  table.define<add<U32>>("v_add_u32 v_add_i32");
  table.define<add<U16>>("v_add_u16 v_add_i16");
  table.define<subtract<U32>>("v_sub_u32 v_sub_i32");
  table.define<subtract<U16>>("v_sub_u16 v_sub_i16");
  table.define<[](U32 a, U32 b) { return b - a; }>("v_subrev_u32");
  table.define<[](U16 a, U16 b) { return subtract(b, a); }>("v_subrev_u16");
  table.define<[](U32 a, U32 b) { return addWithCarry(a, b, false); }>("v_add_co_u32");
  table.define<[](U32 a, U32 b) { return subtractWithBorrow(a, b, false); }>("v_sub_co_u32");
  table.define<[](U32 a, U32 b) { return subtractWithBorrow(b, a, false); }>("v_subrev_co_u32");
  table.define<addWithCarry>("v_addc_co_u32");
  table.define<subtractWithBorrow>("v_subb_co_u32");
  table.define<[](U32 a, U32 b, bool borrow) { return subtractWithBorrow(b, a, borrow); }>(
      "v_subbrev_co_u32");
  table.define<[](U32 a, U32 b, U32 c) { return a + b + c; }>("v_add3_u32");
  table.define<[](U32 a, U32 b, U32 c) { return shiftLeft(a, b) + c; }>("v_lshl_add_u32");
  table.define<[](U64 a, U32 b, U64 c) { return (a << b % 8) + c; }>("v_lshl_add_u64");
  table.define<[](U32 a, U32 b, U32 c) { return shiftLeft(a + b, c); }>("v_add_lshl_u32");
  table.define<[](U32 a, U32 b, U32 c) { return (a ^ b) + c; }>("v_xad_u32");
  table.define<[](U32 a, U32 b, U32 c) { return greater(a, b) - lesser(a, b) + c; }>("v_sad_u32");
}

void defineProducts(VectorTable& table) {
  table.define<multiply<U32>>("v_mul_lo_u32");
  table.define<multiplyHigh<U32>>("v_mul_hi_u32");
  table.define<multiplyHigh<I32>>("v_mul_hi_i32");
  table.define<[](U16 a, U16 b) -> U16 { return U32{a} * b; }>("v_mul_lo_u16");
  table.define<[](U16 a, U16 b, U16 c) -> U16 { return U32{a} * b + c; }>(
      "v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16");
  table.define<[](U16 a, U16 b, U32 c) { return U32{a} * b + c; }>("v_mad_u32_u16");
  table.define<[](I16 a, I16 b, U32 c) { return a * b + c; }>("v_mad_i32_i16");

  table.define<[](U32 a, U32 b) { return low24(a) * low24(b); }>("v_mul_u32_u24");
  table.define<[](U32 a, U32 b) { return multiply<U32>(signed24(a), signed24(b)); }>(
      "v_mul_i32_i24");
  table.define<[](U32 a, U32 b) { return multiplyHigh(low24(a), low24(b)); }>("v_mul_hi_u32_u24");
  table.define<[](U32 a, U32 b) { return multiplyHigh(signed24(a), signed24(b)); }>(
      "v_mul_hi_i32_i24");
  table.define<[](U32 a, U32 b, U32 c) { return low24(a) * low24(b) + c; }>("v_mad_u32_u24");
  table.define<[](U32 a, U32 b, U32 c) { return multiply<U32>(signed24(a), signed24(b)) + c; }>(
      "v_mad_i32_i24");

  // The flag is bit 64 of the exact sum.
  table.define<[](U32 a, U32 b, U64 c) {
    const U64 sum = U64{a} * b + c;
    return Flagged<U64>{sum, sum < c};
  }>("v_mad_u64_u32");
  table.define<[](I32 a, I32 b, I64 c) {
    const I64 product = I64{a} * b;
    const U64 sum = bitsOf(product) + bitsOf(c);
    return Flagged<U64>{sum, ((product ^ c) < 0) != (sum < bitsOf(c))};
  }>("v_mad_i64_i32");
}

// The exact dot product of the `kWidth`-bit parts of `a` and `b`, plus `sum`. Bits 0 and 1 of
// `signs` say whether the parts of `a` and of `b` are signed.
template <U32 kWidth>
I64 dotProduct(U32 a, U32 b, I64 sum, U32 signs) {
  for (U32 bit = 0; bit < 32; bit += kWidth) {
    sum += I64{extendPart(a, bit, kWidth, field(signs, 0) != 0)} *
           extendPart(b, bit, kWidth, field(signs, 1) != 0);
  }
  return sum;
}

template <class T, U32 kWidth>
void defineDotProduct(VectorTable& table) {
  const std::string sign = std::is_signed_v<T> ? "_i" : "_u";
  const std::string stem = "v_dot" + std::to_string(32 / kWidth);
  const std::string types = sign + "32" + sign + std::to_string(kWidth);
  constexpr U32 kSigns = std::is_signed_v<T> ? 0b11 : 0;
  table.define<[](U32 a, U32 b, T c) {
    return static_cast<T>(dotProduct<kWidth>(a, b, c, kSigns));
  }>(stem + types + " " + stem + "c" + types);
  table.define<[](U32 a, U32 b, T c) { return saturate<T>(dotProduct<kWidth>(a, b, c, kSigns)); }>(
      stem + types + "_clamp");
  if constexpr (std::is_signed_v<T> && kWidth < 16) {
    const std::string mixed = stem + "_i32_iu" + std::to_string(kWidth);
    table.define<[](U32 a, U32 b, T c, U32 signs) {
      return static_cast<T>(dotProduct<kWidth>(a, b, c, signs));
    }>(mixed);
    table.define<[](U32 a, U32 b, T c, U32 signs) {
      return saturate<T>(dotProduct<kWidth>(a, b, c, signs));
    }>(mixed + "_clamp");
  }
}

template <class T>
void defineDotProducts(VectorTable& table) {
  defineDotProduct<T, 16>(table);
  defineDotProduct<T, 8>(table);
  defineDotProduct<T, 4>(table);
}

// Each byte of `selectors` picks a byte of high:low, the sign of one of its halves, 0 or 0xff.
U32 permuteBytes(U32 high, U32 low, U32 selectors) {
  const auto pick = [=](U32 position) {
    const U32 selector = field(selectors, position, 8);
    const U32 byte = field(selector < 4 ? low : high, selector % 4 * 8, 8);
    const U32 sign = field(selector < 10 ? low : high, selector % 2 * 16 + 15);
    const U32 filled = selector < 12 ? sign : selector > 12;
    return (selector < 8 ? byte : filled * 0xff) << position;
  };
  return pick(0) | pick(8) | pick(16) | pick(24);
}

U32 funnelShift(U32 high, U32 low, U16 count) {
  return static_cast<U32>((U64{high} << 32 | low) >> count % 32);
}

// Counts the bits of one half of a lane mask that belong to lower lanes.
template <U32 kFirstLane>
U32 countLowerLanes(U32 mask, U32 start, LaneIndex lane) {
  const auto lower = static_cast<U32>(((U64{1} << lane.value) - 1) >> kFirstLane);
  return start + std::popcount(mask & lower);
}

template <class T>
void defineLogic(VectorTable& table) {
  const std::string size = std::to_string(kBitCount<T>);
  table.define<identity<T>>("v_mov_b" + size);
  table.define<[](T a, T b, bool second) { return second ? b : a; }>("v_cndmask_b" + size);
  table.define<bitNot<T>>("v_not_b" + size);
  table.define<bitAnd<T>>("v_and_b" + size);
  table.define<bitOr<T>>("v_or_b" + size);
  table.define<bitXor<T>>("v_xor_b" + size);
}

void defineBitOperations(VectorTable& table) {
  defineLogic<U16>(table);
  defineLogic<U32>(table);
  table.define<identity<U64>>("v_mov_b64");
  table.define<[](U16 a) { return U32{a}; }>("v_cvt_u32_u16");
  table.define<[](I16 a) { return I32{a}; }>("v_cvt_i32_i16");
  table.define<[](U32 a, U32 b, U32 c) { return a ^ b ^ c; }>("v_xor3_b32");
  table.define<bitXnor<U32>>("v_xnor_b32");
  table.define<[](U32 a, U32 b, U32 c) { return a | b | c; }>("v_or3_b32");
  table.define<[](U32 a, U32 b, U32 c) { return (a & b) | c; }>("v_and_or_b32");
  table.define<[](U32 a, U32 b, U32 c) { return shiftLeft(a, b) | c; }>("v_lshl_or_b32");
  table.define<[](U32 mask, U32 a, U32 b) { return (a & mask) | (b & ~mask); }>("v_bfi_b32");
  table.define<[](U32 a, U32 at, U32 width) { return extractBits(a, at, width % 32); }>(
      "v_bfe_u32");
  table.define<[](I32 a, U32 at, U32 width) { return extractBits(a, at, width % 32); }>(
      "v_bfe_i32");
  table.define<bitMask<U32>>("v_bfm_b32");
  table.define<reverseBits<U32>>("v_bfrev_b32");
  table.define<funnelShift>("v_alignbit_b32");
  table.define<[](U32 a, U32 b, U16 bytes) { return funnelShift(a, b, bytes * 8); }>(
      "v_alignbyte_b32");
  table.define<permuteBytes>("v_perm_b32");
  table.define<[](U32 a, U32 start) { return start + std::popcount(a); }>("v_bcnt_u32_b32");
  table.define<countLowerLanes<0>>("v_mbcnt_lo_u32_b32");
  table.define<countLowerLanes<32>>("v_mbcnt_hi_u32_b32");
  table.define<leadingZeros<U32>>("v_ffbh_u32");
  table.define<leadingZeros<I32>>("v_ffbh_i32");
  table.define<trailingZeros<U32>>("v_ffbl_b32");
  table.define<[](U32 a, U32 b) { return saturate<U16>(a) | U32{saturate<U16>(b)} << 16; }>(
      "v_cvt_pk_u16_u32");
  table.define<[](I32 a, I32 b) {
    return bitsOf(saturate<I16>(a)) | U32{bitsOf(saturate<I16>(b))} << 16;
  }>("v_cvt_pk_i16_i32");
}

}  // namespace

void defineIntegerOperations(VectorTable& table) {
  defineOrdered<U16>(table, "u16");
  defineOrdered<I16>(table, "i16");
  defineOrdered<U32>(table, "u32");
  defineOrdered<I32>(table, "i32");
  table.define<compare<U64>>("v_cmp_u64");
  table.define<compare<I64>>("v_cmp_i64");
  defineShifts<U16>(table);
  defineShifts<U32>(table);
  defineShifts<U64>(table);
  defineSums(table);
  defineProducts(table);
  defineDotProducts<I32>(table);
  defineDotProducts<U32>(table);
  defineBitOperations(table);
}

}  // namespace hipshot::emulator::shader
