// Compilers call these to convert half-precision numbers on the host, and HIP programs get them
// from their runtime. The compiler's own conversions would call them again, so they use none.

#include <bit>
#include <cmath>
#include <cstdint>

namespace {

constexpr uint32_t kHalfInfinity = 0x7c00;
constexpr uint32_t kHalfQuiet = 0x200;
constexpr uint32_t kFloatInfinity = 0x7f80'0000;
constexpr int kDroppedBits = 13;
constexpr uint32_t kBiasDifference = uint32_t{127 - 15} << 23;
constexpr float kLeastNormalHalf = 0x1p-14F;
constexpr float kLeastHalf = 0x1p-24F;
constexpr float kRoundsToInfinity = 65520;

float magnitudeOf(uint32_t half) {
  if (half >= kHalfInfinity) return std::bit_cast<float>(kFloatInfinity | half << kDroppedBits);
  if (half < 0x400) return static_cast<float>(half) * kLeastHalf;
  return std::bit_cast<float>((half << kDroppedBits) + kBiasDifference);
}

// To the nearest, and ties to even.
uint32_t halfOf(float magnitude) {
  const auto bits = std::bit_cast<uint32_t>(magnitude);
  if (std::isnan(magnitude)) return kHalfInfinity | kHalfQuiet | (bits >> kDroppedBits & 0x1ff);
  if (magnitude >= kRoundsToInfinity) return kHalfInfinity;
  if (magnitude < kLeastNormalHalf)
    return static_cast<uint32_t>(std::lrint(magnitude / kLeastHalf));
  const uint32_t isOdd = bits >> kDroppedBits & 1;
  return (bits - kBiasDifference + 0xfff + isOdd) >> kDroppedBits;
}

}  // namespace

extern "C" float HIPSHOT_BODY(__gnu_h2f_ieee)(uint16_t half) {
  const float magnitude = magnitudeOf(half & 0x7fff);
  return (half & 0x8000) != 0 ? -magnitude : magnitude;
}

extern "C" uint16_t HIPSHOT_BODY(__gnu_f2h_ieee)(float value) {
  return (std::signbit(value) ? 0x8000 : 0) | halfOf(std::fabs(value));
}
