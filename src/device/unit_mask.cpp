#include "device/unit_mask.hpp"

#include <algorithm>

#include "base/utility.hpp"
#include "device/properties.hpp"

namespace hipshot::device {
namespace {

constexpr uint32_t kWordBits = 32;

bool hasBit(std::span<const uint32_t> words, uint32_t bit) {
  return bit / kWordBits < words.size() && (words[bit / kWordBits] >> bit % kWordBits & 1) != 0;
}

template <class IsSet>
std::vector<uint32_t> wordsOf(uint32_t bits, IsSet isSet) {
  std::vector<uint32_t> words(divideRoundingUp(bits, kWordBits));
  for (uint32_t bit = 0; bit < bits; ++bit) {
    if (isSet(bit)) words[bit / kWordBits] |= 1U << bit % kWordBits;
  }
  return words;
}

}  // namespace

UnitMask::UnitMask(Device& device, std::span<const uint32_t> wanted)
    : units_(propertiesOf(device).hip.multiProcessorCount),
      computeUnitsEach_(device.computeUnits / units_),
      words_(wordsOf(units_, [&](uint32_t unit) { return hasBit(wanted, unit); })) {
  if (std::ranges::all_of(words_, [](uint32_t word) { return word == 0; })) {
    words_ = wordsOf(units_, [](uint32_t /*unit*/) { return true; });
  }
}

std::vector<uint32_t> UnitMask::forDriver() const {
  return wordsOf(units_ * computeUnitsEach_,
                 [this](uint32_t unit) { return hasBit(words_, unit / computeUnitsEach_); });
}

}  // namespace hipshot::device
