// gfx942's 8-bit floats, against a table of each format's values.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>
#include <span>

#include "rig.hpp"

namespace rig {
namespace {

constexpr uint32_t kNan = 0x80;

// As in kernels.cl, where the pairs are aligned.
struct alignas(8) Conversion {
  std::array<float, 2> floats;
  uint32_t packed;
  uint32_t random;
  std::array<float, 2> widenedPair;
  float widened;
  uint32_t narrowed;
  uint32_t narrowedStochastically;
};

struct SmallFloat {
  const char* kernel;
  size_t valuesPerExponent;
  float smallest;
  float largest;
};

// The positive values in order, and the first that is too large.
std::vector<float> valuesOf(const SmallFloat& format) {
  std::vector<float> values{0};
  for (float step = format.smallest; values.size() <= kNan;) {
    values.push_back(values.back() + step);
    if (values.size() > 2 * format.valuesPerExponent &&
        values.size() % format.valuesPerExponent == 1)
      step *= 2;
  }
  return values;
}

uint32_t negated(uint32_t code) { return code == 0 ? 0 : code | 0x80; }

TEST_CASE_METHOD(Rig, "8-bit floats widen exactly, and narrow to a neighbour", "[gfx942]") {
  const SmallFloat format = GENERATE(SmallFloat{"convert_fp8", 8, 0x1p-10F, 240},
                                     SmallFloat{"convert_bf8", 4, 0x1p-17F, 57344});
  const std::vector<float> values = valuesOf(format);
  REQUIRE(values[kNan - 1] == format.largest);

  // From each value, a number of quarters of the way to the next. Three eighths of a step are added
  // to round stochastically.
  const std::span all(shared<Conversion>(size_t{4} * kNan), size_t{4} * kNan);
  for (uint32_t index = 0; index < all.size(); ++index) {
    const uint32_t code = index / 4;
    const float value = std::lerp(values[code], values[code + 1], float(index % 4) / 4);
    all[index] = {
        {value, -value}, (code | 0x80) << 24 | code << 16 | code << 8 | 0x55, 0x6000'0000};
  }
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  queue.submit(dispatch(Format::Base, format.kernel, all.data(), all.size()).signalling(done));
  REQUIRE(completes(done));

  for (uint32_t index = 0; index < all.size(); ++index) {
    const Conversion& result = all[index];
    const uint32_t code = index / 4;
    const uint32_t quarters = index % 4;
    CAPTURE(format.kernel, code, quarters);
    REQUIRE(result.widened == values[code]);
    REQUIRE(result.widenedPair[0] == values[code]);
    REQUIRE(
        (code == 0 ? std::isnan(result.widenedPair[1]) : result.widenedPair[1] == -values[code]));
    const uint32_t nearest = code + (quarters == 2 ? code % 2 : quarters / 2);
    REQUIRE(result.narrowed == (negated(nearest) << 24 | nearest << 16 | (result.packed & 0xffff)));
    REQUIRE(result.narrowedStochastically ==
            ((code + quarters / 3) << 16 | (result.packed & 0xff00'ffff)));
  }
}

}  // namespace
}  // namespace rig
