// Loads and stores of texels, with which runtimes copy to and from arrays.
//
// Texels lie in rows of the descriptor's pitch, whatever tiling it names. Tiling only ever pads an
// image, so they stay inside its allocation. RDNA's descriptors give a pitch only for images of one
// layer in 1 or 2 dimensions; in other linear images, rows are padded to 256 bytes.
#include <fmt/format.h>

#include <algorithm>

#include "code.hpp"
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

// The formats whose channels are unsigned integers, with gfx9's code for the channels' sizes and
// RDNA's for those and the kind of number.
struct NamedFormat {
  Format format;
  U32 gfx9Code;
  U32 rdnaCode;
};
constexpr auto kFormats = std::to_array<NamedFormat>({{{1, 1}, 1, 5},
                                                      {{1, 2}, 2, 11},
                                                      {{2, 1}, 3, 18},
                                                      {{1, 4}, 4, 20},
                                                      {{2, 2}, 5, 27},
                                                      {{4, 1}, 10, 46},
                                                      {{2, 4}, 11, 48},
                                                      {{4, 2}, 12, 55},
                                                      {{4, 4}, 14, 61}});

// `word` is the descriptor's second.
Format formatOf(U32 word, bool isRdna) {
  constexpr U32 kUnsigned = 4;
  if (!isRdna && field(word, 26, 4) != kUnsigned)
    unimplemented("number format", field(word, 26, 4));
  const U32 code = field(word, 20, isRdna ? 8 : 6);
  const auto* named =
      std::ranges::find(kFormats, code, isRdna ? &NamedFormat::rdnaCode : &NamedFormat::gfx9Code);
  if (named == kFormats.end()) unimplemented("data format", code);
  return named->format;
}

// The image that an instruction's descriptor names. Runtimes copy through a view whose channels are
// unsigned integers in their natural order, so no other kind is implemented.
class Image {
 public:
  Image(Wave& wave, const Instruction& instruction) : memory_(*wave.memory) {
    const bool isRdna = wave.code->isRdna();
    constexpr U32 kSelectsFirstChannel = 4;  // selectors 0 and 1 give those constants
    const auto words = wave.scalar<std::array<U32, 8>>(instruction.scalarAddress.index);
    base_ = (words[0] | U64{field(words[1], 0, 8)} << 32) << 8;
    format_ = formatOf(words[1], isRdna);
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
    if (isRdna) {
      size_[0] = (field(words[1], 30, 2) | field(words[2], 0, 12) << 2) + 1;
      const bool isTiled = field(words[3], 20, 5) != 0;
      const U32 alignment = isTiled ? 1 : 256 / (format_.channels * format_.channelSize);
      const U32 paddedWidth = (size_[0] + alignment - 1) / alignment * alignment;
      pitch_ = type == k1d || type == k2d ? field(words[4], 0, 14) + 1 : paddedWidth;
    }
    switch (type) {
      case k1d: axes_ = 1; break;
      case k2d: axes_ = 2; break;
      case k3d: axes_ = 3; break;
      case k1dLayered: axes_ = instruction.namesLayer ? 2 : 1; break;
      case k2dLayered: axes_ = instruction.namesLayer ? 3 : 2; break;
      default: unimplemented("type", type);
    }
    if (type == k1dLayered) size_[1] = depth;

    static constexpr Lanes kZeros{};
    for (U32 axis = 0; axis < 3; ++axis) {
      const Operand& coordinate = instruction.sources[1 + axis];
      coordinates_[axis] = coordinate ? &wave.vectors[coordinate.index] : &kZeros;
    }
    // On RDNA the layer is the instruction's last coordinate, whatever the image's shape.
    if (isRdna && type == k1dLayered && instruction.sources[3]) coordinates_[1] = coordinates_[2];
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
      position[axis] = (*coordinates_[axis])[lane];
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
  std::array<const Lanes*, 3> coordinates_{};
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
