// What the vector unit's floating-point instructions compute in one lane.
//
// Where the hardware approximates (reciprocals, roots, exponentials, logarithms, sines), the host's
// more exact result stands in.
#include <cmath>
#include <limits>
#include <numbers>

#include "arithmetic.hpp"
#include "vector.hpp"

namespace hipshot::emulator::shader {
namespace {

// The type that the host computes T in.
template <class T>
using Host = std::conditional_t<std::is_same_v<T, Half>, float, T>;

template <class T>
struct Format {
  static constexpr I32 kFractionBits = sizeof(T) == 8 ? 52 : sizeof(T) == 4 ? 23 : 10;
  static constexpr I32 kMaxExponent = (1 << (kBitCount<T> - 1 - kFractionBits)) - 1;
  static constexpr I32 kBias = kMaxExponent / 2;

  static I32 exponent(T a) { return static_cast<I32>(bitsOf(a) >> kFractionBits) & kMaxExponent; }
  static U64 fraction(T a) { return bitsOf(a) & ((U64{1} << kFractionBits) - 1); }
  static bool isNegative(T a) { return bitsOf(a) >> (kBitCount<T> - 1) != 0; }
  static bool isFinite(T a) { return exponent(a) != kMaxExponent; }
  static constexpr T powerOfTwo(I32 power) {
    return fromBits<T>(static_cast<U64>(kBias + power) << kFractionBits);
  }
};

template <class T>
bool isNan(T a) {
  return std::isnan(Host<T>{a});
}

template <class T>
T fusedMultiplyAdd(T a, T b, T c) {
  if constexpr (std::is_same_v<T, Half>) {
    return static_cast<Half>(double{a} * double{b} + double{c});
  } else {
    return std::fma(a, b, c);
  }
}

// Both ignore a NaN, and put -0 below +0.
template <class T>
T minimum(T a, T b) {
  return a == b ? fromBits<T>(bitsOf(a) | bitsOf(b)) : a < b || isNan(b) ? a : b;
}
template <class T>
T maximum(T a, T b) {
  return a == b ? fromBits<T>(bitsOf(a) & bitsOf(b)) : a > b || isNan(b) ? a : b;
}

template <class T>
T median(T a, T b, T c) {
  if (isNan(a) || isNan(b) || isNan(c)) return minimum(minimum(a, b), c);
  return maximum(minimum(a, b), minimum(maximum(a, b), c));
}

// The mask's bits are: signalling NaN, quiet NaN, and then the eight classes from -inf to +inf.
template <class T>
bool isInClass(T a, std::conditional_t<sizeof(T) == 2, U16, U32> mask) {
  using F = Format<T>;
  const U32 rank = !F::isFinite(a) ? 3 : F::exponent(a) != 0 ? 2 : F::fraction(a) != 0;
  const U32 quiet = F::fraction(a) >> (F::kFractionBits - 1);
  return field(mask, isNan(a) ? quiet : F::isNegative(a) ? 5 - rank : 6 + rank) != 0;
}

template <class T>
T fractionalPart(T a) {
  const auto belowOne = fromBits<T>(bitsOf(T{1}) - 1);
  const auto part = static_cast<T>(a - std::floor(Host<T>{a}));
  return part > belowOne ? belowOne : part;
}

template <class T>
T mantissaOf(T a) {
  int exponent = 0;
  return static_cast<T>(std::frexp(Host<T>{a}, &exponent));
}

template <class T, class Exponent>
Exponent exponentOf(T a) {
  int exponent = 0;
  std::frexp(Host<T>{a}, &exponent);
  return static_cast<Exponent>(Format<T>::isFinite(a) ? exponent : 0);
}

template <class T, class Exponent>
T scaleByPowerOfTwo(T a, Exponent power) {
  if constexpr (std::is_same_v<T, double>) {
    return std::ldexp(a, power);
  } else {
    // Exact in a double, so it rounds once; and unlike ldexp it vectorises.
    return static_cast<T>(double{a} *
                          Format<double>::powerOfTwo(std::clamp<I32>(power, -300, 300)));
  }
}

// Division is a sequence: scale both operands away from the ends of the range, refine a
// reciprocal, undo the scaling in the last multiply-add, and patch the special cases.
template <class T>
struct Division {
  using F = Format<T>;
  static constexpr I32 kScale = sizeof(T) == 8 ? 128 : 64;
  static constexpr T kUp = F::powerOfTwo(kScale);
  static constexpr T kDown = F::powerOfTwo(-kScale);

  // `a` is one of the other two. The flag says that the quotient will come out scaled.
  static Flagged<T> scale(T a, T denominator, T numerator) {
    constexpr T kSmallest = std::numeric_limits<T>::min();
    constexpr I32 kHugeQuotient = sizeof(T) == 8 ? 768 : 96;
    const bool tinyReciprocal = std::abs(denominator) > 1 / kSmallest;
    const bool tinyQuotient = std::abs(numerator / denominator) < kSmallest;

    if (numerator == 0 || denominator == 0) return {std::numeric_limits<T>::quiet_NaN(), false};
    if (F::exponent(numerator) - F::exponent(denominator) >= kHugeQuotient) {
      return {a == denominator ? a * kUp : a, true};
    }
    if (F::exponent(denominator) == 0) return {a * kUp, false};
    if (tinyReciprocal && tinyQuotient) return {a == denominator ? a * kDown : a, true};
    if (tinyReciprocal) return {a * kDown, false};
    if (tinyQuotient) return {a == numerator ? a * kUp : a, true};
    return {F::exponent(numerator) <= F::kFractionBits + 1 ? a * kUp : a, false};
  }

  static T finish(T a, T b, T quotient, bool scaled) {
    const T sum = std::fma(a, b, quotient);
    if (!scaled) return sum;
    if (F::exponent(quotient) > F::kBias) return sum * kUp;
    // The hardware rounds once. Where `sum` landed halfway between two subnormals, the part that it
    // dropped decides.
    constexpr T kHalfStep = std::numeric_limits<T>::denorm_min() * kUp / 2;
    const T dropped = std::fma(a, b, quotient - sum);
    const bool halfway = std::abs(sum - sum * kDown * kUp) == kHalfStep && dropped != 0;
    return (halfway ? sum + std::copysign(kHalfStep, dropped) : sum) * kDown;
  }
};

template <class T>
T fixUpQuotient(T quotient, T denominator, T numerator) {
  using F = Format<T>;
  const Host<T> exact = Host<T>{numerator} / Host<T>{denominator};
  const bool special = exact == 0 || !std::isfinite(exact) || !F::isFinite(quotient);
  return static_cast<T>(special ? exact : std::copysign(Host<T>{quotient}, exact));
}

// One 53-bit segment of 2/pi, placed for reducing `a` to a quarter turn.
double segmentOfTwoOverPi(double a, U32 segment) {
  static constexpr std::array<U64, 19> kFraction{
      0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
      0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
      0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
      0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
      0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000};
  const I32 exponent = Format<double>::exponent(a);
  const I32 skipped = static_cast<I32>(segment % 32 * 53) + std::max(exponent - 1077, 0);
  const auto wordAt = [](size_t index) { return index < kFraction.size() ? kFraction[index] : 0; };
  const U64 bits =
      wordAt(skipped / 64) << skipped % 64 | wordAt(skipped / 64 + 1) >> 1 >> (63 - skipped % 64);
  return std::ldexp(static_cast<double>(bits >> 11), (exponent >= 1968 ? 128 : 0) - 53 - skipped);
}

template <class T>
double radiansOf(T turns) {
  return (double{turns} - std::nearbyint(double{turns})) * 2 * std::numbers::pi;
}

// `type` is the mnemonics' suffix for T.
template <class T>
void defineForEveryType(VectorTable& table, const std::string& type) {
  using Exponent = std::conditional_t<std::is_same_v<T, Half>, I16, I32>;
  table.define<compare<T>>("v_cmp_" + type);
  table.define<isInClass<T>>("v_cmp_class_" + type);
  table.define<add<T>>("v_add_" + type);
  table.define<multiply<T>>("v_mul_" + type);
  table.define<minimum<T>>("v_min_" + type);
  table.define<maximum<T>>("v_max_" + type);
  table.define<[](T a) { return static_cast<T>(std::trunc(Host<T>{a})); }>("v_trunc_" + type);
  table.define<[](T a) { return static_cast<T>(std::floor(Host<T>{a})); }>("v_floor_" + type);
  table.define<[](T a) { return static_cast<T>(std::ceil(Host<T>{a})); }>("v_ceil_" + type);
  table.define<[](T a) { return static_cast<T>(std::nearbyint(Host<T>{a})); }>("v_rndne_" + type);
  table.define<[](T a) { return static_cast<T>(1 / Host<T>{a}); }>("v_rcp_" + type);
  table.define<[](T a) { return static_cast<T>(std::sqrt(Host<T>{a})); }>("v_sqrt_" + type);
  table.define<[](T a) { return static_cast<T>(1 / std::sqrt(double{a})); }>("v_rsq_" + type);
  table.define<fractionalPart<T>>("v_fract_" + type);
  table.define<mantissaOf<T>>("v_frexp_mant_" + type);
  table.define<exponentOf<T, Exponent>>("v_frexp_exp_i" + std::to_string(kBitCount<Exponent>) +
                                        "_" + type);
  table.define<scaleByPowerOfTwo<T, Exponent>>("v_ldexp_" + type);
  table.define<fixUpQuotient<T>>("v_div_fixup_" + type);
}

template <class T>
void defineForHalfAndFloat(VectorTable& table, const std::string& type) {
  table.define<subtract<T>>("v_sub_" + type);
  table.define<[](T a, T b) { return subtract(b, a); }>("v_subrev_" + type);
  table.define<[](T a, T b, T c) { return minimum(minimum(a, b), c); }>("v_min3_" + type);
  table.define<[](T a, T b, T c) { return maximum(maximum(a, b), c); }>("v_max3_" + type);
  table.define<[](T a, T b, T c) { return maximum(minimum(a, b), c); }>("v_minmax_" + type);
  table.define<[](T a, T b, T c) { return minimum(maximum(a, b), c); }>("v_maxmin_" + type);
  table.define<median<T>>("v_med3_" + type);
  table.define<[](T a) { return static_cast<T>(std::exp2(float{a})); }>("v_exp_" + type);
  table.define<[](T a) { return static_cast<T>(std::log2(float{a})); }>("v_log_" + type);
  table.define<[](T a) { return static_cast<T>(std::sin(radiansOf(a))); }>("v_sin_" + type);
  table.define<[](T a) { return static_cast<T>(std::cos(radiansOf(a))); }>("v_cos_" + type);
}

template <class T>
T flush(T a) {
  return Format<T>::exponent(a) == 0 ? a * 0 : a;
}

// Rounds twice, and has no subnormals whatever the mode.
template <class T>
T multiplyAdd(T a, T b, T c) {
  return flush(add(flush(multiply(flush(a), flush(b))), flush(c)));
}

// Of two pairs of halves or of bfloats, plus `sum`.
template <class T, class Sum>
Sum dotProductOfPairs(U32 a, U32 b, Sum sum) {
  const auto product = [=](U32 bit) {
    return double{static_cast<float>(fromBits<T>(a >> bit))} *
           static_cast<float>(fromBits<T>(b >> bit));
  };
  return static_cast<Sum>(product(0) + product(16) + sum);
}

void defineDotProducts(VectorTable& table) {
  table.define<dotProductOfPairs<Half, float>>("v_dot2_f32_f16 v_dot2c_f32_f16");
  table.define<dotProductOfPairs<Half, Half>>("v_dot2_f16_f16");
  table.define<dotProductOfPairs<Bfloat, float>>("v_dot2_f32_bf16");
  table.define<[](U32 a, U32 b, U16 c) {
    return Bfloat::nearestTo(dotProductOfPairs<Bfloat>(a, b, static_cast<float>(Bfloat{c}))).bits;
  }>("v_dot2_bf16_bf16");
}

void defineMultiplyAdds(VectorTable& table) {
  table.define<fusedMultiplyAdd<Half>>(
      "v_fma_f16 v_fma_legacy_f16 v_fmac_f16 v_fmaak_f16 v_fmamk_f16");
  table.define<fusedMultiplyAdd<float>>(
      "v_fma_f32 v_fmac_f32 v_fma_mix_f32 v_fmaak_f32 v_fmamk_f32");
  table.define<fusedMultiplyAdd<double>>("v_fma_f64 v_fmac_f64");
  table.define<[](float a, float b, float c) { return static_cast<Half>(std::fma(a, b, c)); }>(
      "v_fma_mixlo_f16 v_fma_mixhi_f16");
  table.define<multiplyAdd<Half>>("v_mad_f16 v_mad_legacy_f16 v_mac_f16 v_madak_f16 v_madmk_f16");
  table.define<multiplyAdd<float>>("v_mad_f32 v_mac_f32 v_madak_f32 v_madmk_f32");
  table.define<[](float a, float b) { return a == 0 || b == 0 ? 0 : a * b; }>("v_mul_legacy_f32");
  table.define<[](float a, float b, float c) { return a == 0 || b == 0 ? c : std::fma(a, b, c); }>(
      "v_fma_legacy_f32 v_fmac_legacy_f32");
}

template <class To, class From>
To convert(From a) {
  if constexpr (std::is_integral_v<To>) {
    // Truncates and saturates, and a NaN becomes zero.
    using Limits = std::numeric_limits<To>;
    return static_cast<To>(isNan(a) ? 0 : std::clamp<double>(a, Limits::min(), Limits::max()));
  } else {
    return static_cast<To>(a);
  }
}

U32 pack(Half low, Half high) { return bitsOf(low) | U32{bitsOf(high)} << 16; }

Half roundTowardZero(float a) {
  const auto nearest = static_cast<Half>(a);
  return std::abs(static_cast<float>(nearest)) > std::abs(a) ? fromBits<Half>(bitsOf(nearest) - 1)
                                                             : nearest;
}

template <U32 kByte>
float convertByte(U32 a) {
  return static_cast<float>(field(a, kByte * 8, 8));
}

void defineConversions(VectorTable& table) {
  table.define<convert<float, Half>>("v_cvt_f32_f16");
  table.define<convert<float, double>>("v_cvt_f32_f64");
  table.define<convert<float, I32>>("v_cvt_f32_i32");
  table.define<convert<float, U32>>("v_cvt_f32_u32");
  table.define<convert<double, float>>("v_cvt_f64_f32");
  table.define<convert<double, I32>>("v_cvt_f64_i32");
  table.define<convert<double, U32>>("v_cvt_f64_u32");
  table.define<convert<Half, float>>("v_cvt_f16_f32");
  table.define<convert<Half, I16>>("v_cvt_f16_i16");
  table.define<convert<Half, U16>>("v_cvt_f16_u16");
  table.define<convert<I32, float>>("v_cvt_i32_f32");
  table.define<convert<I32, double>>("v_cvt_i32_f64");
  table.define<convert<U32, float>>("v_cvt_u32_f32");
  table.define<convert<U32, double>>("v_cvt_u32_f64");
  table.define<convert<I16, Half>>("v_cvt_i16_f16");
  table.define<convert<U16, Half>>("v_cvt_u16_f16");
  table.define<[](float a) { return convert<I32>(std::floor(a)); }>("v_cvt_flr_i32_f32");
  table.define<[](float a) { return convert<I32>(std::floor(a + 0.5F)); }>("v_cvt_rpi_i32_f32");
  table.define<convertByte<0>>("v_cvt_f32_ubyte0");
  table.define<convertByte<1>>("v_cvt_f32_ubyte1");
  table.define<convertByte<2>>("v_cvt_f32_ubyte2");
  table.define<convertByte<3>>("v_cvt_f32_ubyte3");
  table.define<pack>("v_pack_b32_f16");
  table.define<[](float a, float b) { return pack(roundTowardZero(a), roundTowardZero(b)); }>(
      "v_cvt_pkrtz_f16_f32");
}

}  // namespace

void defineFloatOperations(VectorTable& table) {
  defineForEveryType<Half>(table, "f16");
  defineForEveryType<float>(table, "f32");
  defineForEveryType<double>(table, "f64");
  defineForHalfAndFloat<Half>(table, "f16");
  defineForHalfAndFloat<float>(table, "f32");
  defineDotProducts(table);
  defineMultiplyAdds(table);
  defineConversions(table);
  table.define<[](float a) { return 1 / a; }>("v_rcp_iflag_f32");
  table.define<Division<float>::scale>("v_div_scale_f32");
  table.define<Division<double>::scale>("v_div_scale_f64");
  table.define<Division<float>::finish>("v_div_fmas_f32");
  table.define<Division<double>::finish>("v_div_fmas_f64");
  table.define<segmentOfTwoOverPi>("v_trig_preop_f64");
}

}  // namespace hipshot::emulator::shader
