// Loads and stores of texels, with which runtimes copy to and from arrays.
//
// Texels lie in rows of the descriptor's pitch, whatever tiling it names. Tiling only ever pads an
// image, so they stay inside its allocation.
#include <fmt/format.h>

#include "memory.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

constexpr U32 kChannels = 4;
using Texel = std::array<U32, kChannels>;

[[noreturn]] void unimplemented(std::string_view property, U32 value) {
  raise(Fault::Kind::kIllegalInstruction,
        fmt::format("unimplemented image {} {}", property, value));
}

struct Format {
  U32 channels;
  U32 channelSize;  // in bytes
};

Format formatOf(U32 code) {
  switch (code) {
    case 1: return {1, 1};
    case 2: return {1, 2};
    case 3: return {2, 1};
    case 4: return {1, 4};
    case 5: return {2, 2};
    case 10: return {4, 1};
    case 11: return {2, 4};
    case 12: return {4, 2};
    case 14: return {4, 4};
    default: unimplemented("data format", code);
  }
}

// The image that an instruction's descriptor names. Runtimes copy through a view whose channels are
// unsigned integers in their natural order, so no other kind is implemented.
class Image {
 public:
  Image(Wave& wave, const Instruction& instruction)
      : memory_(*wave.memory), coordinates_(&wave.vectors[instruction.vectorAddress.index]) {
    constexpr U32 kUnsigned = 4;
    constexpr U32 kSelectsFirstChannel = 4;  // selectors 0 and 1 give those constants
    const auto words = wave.scalar<std::array<U32, 8>>(instruction.scalarAddress.index);
    base_ = (words[0] | U64{field(words[1], 0, 8)} << 32) << 8;
    format_ = formatOf(field(words[1], 20, 6));
    if (field(words[1], 26, 4) != kUnsigned) unimplemented("number format", field(words[1], 26, 4));
    for (U32 channel = 0; channel < kChannels; ++channel) {
      const U32 selector = field(words[3], channel * 3, 3);
      const bool isStored = channel < format_.channels;
      if (isStored ? selector != kSelectsFirstChannel + channel : selector > 1) {
        unimplemented("channel order", field(words[3], 0, 12));
      }
      blank_[channel] = isStored ? 0 : selector;
    }

    enum : U8 { k1d = 8, k2d, k3d, k1dLayered = 12, k2dLayered };
    const U32 type = field(words[3], 28, 4);
    const U32 depth = field(words[4], 0, 13) + 1;
    size_ = {field(words[2], 0, 14) + 1, field(words[2], 14, 14) + 1, depth};
    pitch_ = field(words[4], 13, 16) + 1;
    switch (type) {
      case k1d: axes_ = 1; break;
      case k2d: axes_ = 2; break;
      case k3d: axes_ = 3; break;
      case k1dLayered: axes_ = instruction.namesLayer ? 2 : 1; break;
      case k2dLayered: axes_ = instruction.namesLayer ? 3 : 2; break;
      default: unimplemented("type", type);
    }
    if (type == k1dLayered) size_[1] = depth;
  }

  // Outside the image, a load gives zeros and a store does nothing.
  Texel load(U32 lane) const {
    const std::byte* host = locate(lane, false);
    if (host == nullptr) return {};
    Texel texel = blank_;
    for (U64 channel = 0; channel < format_.channels; ++channel) {
      std::memcpy(&texel[channel], host + channel * format_.channelSize, format_.channelSize);
    }
    return texel;
  }

  void store(U32 lane, const Texel& texel) const {
    std::byte* host = locate(lane, true);
    if (host == nullptr) return;
    for (U64 channel = 0; channel < format_.channels; ++channel) {
      std::memcpy(host + channel * format_.channelSize, &texel[channel], format_.channelSize);
    }
  }

 private:
  std::byte* locate(U32 lane, bool write) const {
    std::array<U64, 3> position{};
    for (U32 axis = 0; axis < axes_; ++axis) {
      position[axis] = coordinates_[axis][lane];
      if (position[axis] >= size_[axis]) return nullptr;
    }
    const auto [x, y, z] = position;
    const U32 texelSize = format_.channels * format_.channelSize;
    const U64 address = base_ + ((z * size_[1] + y) * pitch_ + x) * texelSize;
    const MappedRange range = memory_.rangeOf(address, texelSize, write);
    memory_.report(address, texelSize, write ? Access::kWrite : Access::kRead);
    return range.host + (address - range.address);
  }

  AddressSpace& memory_;
  const Lanes* coordinates_;
  U64 base_ = 0;
  Format format_{};
  Texel blank_{};  // what a load gives for the channels that the format lacks
  U32 axes_ = 0;   // how many coordinates count
  std::array<U32, 3> size_{};
  U32 pitch_ = 0;  // in texels
};

// The channels that an instruction names travel in consecutive registers.
void loadTexels(Wave& wave, const Instruction& instruction) {
  if (wave.exec() == 0) return;  // the descriptor need not be valid
  const Image image(wave, instruction);
  forLanesIn(wave.exec(), [&](U32 lane) {
    const Texel texel = image.load(lane);
    Lanes* registers = &wave.vectors[instruction.result.index];
    forLanesIn(instruction.channelMask,
               [&](U32 channel) { (*registers++)[lane] = texel[channel]; });
  });
}

void storeTexels(Wave& wave, const Instruction& instruction) {
  if (wave.exec() == 0) return;
  const Image image(wave, instruction);
  forLanesIn(wave.exec(), [&](U32 lane) {
    Texel texel{};
    const Lanes* registers = &wave.vectors[instruction.sources[0].index];
    forLanesIn(instruction.channelMask,
               [&](U32 channel) { texel[channel] = (*registers++)[lane]; });
    image.store(lane, texel);
  });
}

}  // namespace

void defineImageOperations(MemoryTable& table) {
  table.insert("image_load", {loadTexels});
  table.insert("image_store", {storeTexels});
}

}  // namespace hipshot::emulator::shader
