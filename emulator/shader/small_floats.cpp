// gfx942's conversions to and from 8-bit floats.
#include <algorithm>
#include <cmath>
#include <limits>

#include "vector.hpp"

namespace hipshot::emulator::shader {
namespace {

// Neither format has infinities or a negative zero: that pattern is the only NaN.
template <I32 kFractionBits>
struct SmallFloat {
  static constexpr I32 kBias = 1 << (6 - kFractionBits);
  static constexpr U32 kSign = 0x80;
  static constexpr U32 kNan = kSign;

  static float widen(U32 word) {
    if (field(word, 0, 8) == kNan) return std::numeric_limits<float>::quiet_NaN();
    const auto exponent = static_cast<I32>(field(word, kFractionBits, 7 - kFractionBits));
    const U32 significand = field(word, 0, kFractionBits) | U32{exponent != 0} << kFractionBits;
    const float size =
        std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - kBias - kFractionBits);
    return (word & kSign) != 0 ? -size : size;
  }

  static U64 widenPair(U32 word) {
    return bitsOf(widen(word)) | U64{bitsOf(widen(word >> 8))} << 32;
  }

  static U16 narrowPair(float low, float high) {
    const auto toNearest = [](double steps) { return std::nearbyint(steps); };
    return static_cast<U16>(narrow(low, toNearest) | narrow(high, toNearest) << 8);
  }

  // As many of the random word's top bits as the float loses are added below those that it keeps.
  static U16 narrowStochastically(float a, U32 random) {
    constexpr I32 kLostBits = 23 - kFractionBits;
    const double nudge = std::ldexp(random >> (32 - kLostBits), -kLostBits);
    return static_cast<U16>(narrow(a, [=](double steps) { return std::floor(steps + nudge); }));
  }

 private:
  // `round` takes the size in units of the last place. What is too large becomes the NaN.
  template <class Round>
  static U32 narrow(float a, Round round) {
    if (!std::isfinite(a)) return kNan;
    const I32 exponent = std::max(std::ilogb(a), 1 - kBias);
    const auto steps =
        static_cast<U32>(round(std::ldexp(std::abs(double{a}), kFractionBits - exponent)));
    const U32 size = (static_cast<U32>(exponent + kBias - 1) << kFractionBits) + steps;
    if (size >= kSign) return kNan;
    return size != 0 && a < 0 ? size | kSign : size;
  }
};

template <class Format>
void defineFor(VectorTable& table, const std::string& type) {
  table.define<Format::widen>("v_cvt_f32_" + type);
  table.define<Format::widenPair>("v_cvt_pk_f32_" + type);
  table.define<Format::narrowPair>("v_cvt_pk_" + type + "_f32");
  table.define<Format::narrowStochastically>("v_cvt_sr_" + type + "_f32");
}

}  // namespace

void defineSmallFloatOperations(VectorTable& table) {
  defineFor<SmallFloat<3>>(table, "fp8");
  defineFor<SmallFloat<2>>(table, "bf8");
}

}  // namespace hipshot::emulator::shader
