#include "memory_targets.hpp"

#include <algorithm>
#include <span>

namespace hipshot::emulator::shader {
namespace {

using Addresses = std::array<U64, kLanes>;

// The part of a private address that all lanes share.
U32 privateBase(const Wave& wave, const Instruction& instruction) {
  // The descriptor's base and the scalar offset count the bytes of a whole wave.
  const U32 base = wave.read<U32>(instruction.scalarAddress);
  return (base + wave.read<U32>(instruction.scalarOffset)) / kLanes;
}

U64 bufferBase(const Wave& wave, const Instruction& instruction) {
  constexpr U32 kAddressBits = 48;
  const auto words = wave.read<U64>(instruction.scalarAddress);
  if (words >> 63 != 0) raise(Fault::Kind::kIllegalInstruction, "unimplemented swizzled buffer");
  return words % (U64{1} << kAddressBits);
}

U32 bufferBytes(const Wave& wave, const Instruction& instruction) {
  return wave.scalars[instruction.scalarAddress.index + 2];
}

// Gives every lane a flat address, whichever space the instruction names.
[[gnu::always_inline]] inline void formAddresses(const Wave& wave, const Instruction& instruction,
                                                 I64 offset, Addresses& addresses) {
  static constexpr Lanes kZeros{};
  const Lanes* vector =
      instruction.vectorAddress ? &wave.vectors[instruction.vectorAddress.index] : &kZeros;
  if (instruction.addressing == Addressing::kFlat) {
    FOR_ALL_LANES(lane) addresses[lane] = readLane<U64>(vector, lane) + offset;
    return;
  }
  U64 base = kLdsAperture;
  auto wrapping = static_cast<U32>(offset);
  if (instruction.addressing == Addressing::kBased) {
    base = wave.read<U64>(instruction.scalarAddress) + offset;
    wrapping = 0;
  } else if (instruction.addressing == Addressing::kScratch) {
    base = kScratchAperture;
    wrapping += wave.read<U32>(instruction.scalarAddress);
  } else if (namesRawBuffer(wave, instruction)) {
    base = bufferBase(wave, instruction) + wave.read<U32>(instruction.scalarOffset) + offset;
    wrapping = 0;
  } else if (instruction.addressing == Addressing::kBuffer) {
    base = kScratchAperture;
    wrapping += privateBase(wave, instruction);
  }
  FOR_ALL_LANES(lane) addresses[lane] = base + ((*vector)[lane] + wrapping);
}

// A range that holds an access, and how far apart the lanes' copies of that range are.
struct Window {
  MappedRange range;
  U64 laneStride = 0;

  std::byte* host(U64 address, U64 lane) const {
    return range.host + (address - range.address) + lane * laneStride;
  }
};

// On hardware any read past the end of LDS gives zero. rocBLAS clears registers by reading here.
std::array<std::byte, 16> zeros;
const MappedRange kLdsZeros{kLdsAperture + 0xf00000, zeros.size(), zeros.data()};

[[gnu::always_inline]] inline Window windowOf(const Wave& wave, U64 address, U64 size, bool write) {
  const U64 aperture = address >> 32 << 32;
  if (aperture == kLdsAperture) {
    if (contains(wave.lds, address, size)) return {wave.lds};
    if (!write && contains(kLdsZeros, address, size)) return {kLdsZeros};
    raiseAccess(Fault::Kind::kAperture, address, write, "past the end of the workgroup's LDS");
  }
  if (aperture == kScratchAperture) {
    if (contains(wave.scratch, address, size)) return {wave.scratch, wave.scratchStride};
    raiseAccess(Fault::Kind::kAperture, address, write, "past the end of the work-item's stack");
  }
  return {wave.memory->rangeOf(address, size, write)};
}

// Lanes that follow one another are reported as one access. The bit that makes an atomic operation
// return a result (glc) also makes a load bypass the cache, as an atomic load must.
[[gnu::noinline]] void report(const Wave& wave, const Instruction& instruction, U64 active,
                              const Addresses& addresses, U64 size, Access access) {
  if (instruction.addressing == Addressing::kLds) return;
  if (access == Access::kRead && instruction.isNontemporal) access = Access::kNontemporalRead;
  const bool readsAtomically =
      instruction.result && (access == Access::kRead || access == Access::kAtomicWrite);
  U64 first = 0;
  U64 end = 0;
  const auto flush = [&] {
    if (first == end || first >= kLdsAperture) return;
    if (readsAtomically) wave.memory->report(first, end - first, Access::kAtomicRead);
    if (!readsAtomically || access != Access::kRead)
      wave.memory->report(first, end - first, access);
  };
  forLanesIn(active, [&](U32 lane) {
    if (addresses[lane] < first || addresses[lane] > end) {
      flush();
      first = end = addresses[lane];
    }
    end = std::max(end, addresses[lane] + size);
  });
  flush();
}

// Sends the lanes that are past the end of a raw buffer nowhere, and returns the others.
[[gnu::noinline]] U64 clipToBuffer(const Wave& wave, const Instruction& instruction,
                                   const Addresses& addresses, bool write, Targets& targets) {
  const U64 base = bufferBase(wave, instruction);
  const U32 bytes = bufferBytes(wave, instruction);
  U64 inside = 0;
  forLanesIn(wave.exec(), [&](U32 lane) {
    inside |= U64{addresses[lane] - base < bytes} << lane;
    targets.lanes[lane] = write ? nowhere.written : nowhere.zeros;
  });
  return inside;
}

[[gnu::always_inline]] inline void locateLanes(const Wave& wave, const Instruction& instruction,
                                               U32 part, U64 size, Access access,
                                               Targets& targets) {
  const bool write = access != Access::kRead;
  targets.run = nullptr;
  Addresses addresses;
  formAddresses(wave, instruction, instruction.offsets[part], addresses);
  const U64 active = namesRawBuffer(wave, instruction)
                         ? clipToBuffer(wave, instruction, addresses, write, targets)
                         : wave.exec();
  if (active == 0) return;
  if (wave.memory->machine().observer != nullptr) [[unlikely]] {
    report(wave, instruction, active, addresses, size, access);
  }
  const U64 start = addresses[std::countr_zero(active)];
  Window window = windowOf(wave, start, size, write);

  if (active == wave.allLanes) {
    const U64 lanes = wave.size;
    U64 gaps = window.laneStride;
    for (U64 lane = 0, expected = start; lane < lanes; ++lane, expected += size) {
      gaps |= addresses[lane] ^ expected;
    }
    if (gaps == 0 && contains(window.range, start, size * lanes)) {
      targets.run = window.host(start, 0);
      return;
    }
    U64 farthest = 0;
    for (U64 lane = 0; lane < lanes; ++lane) {
      farthest = std::max(farthest, addresses[lane] - window.range.address);
    }
    if (farthest <= window.range.size - size) {
      FOR_FIRST_LANES(lanes, lane) targets.lanes[lane] = window.host(addresses[lane], lane);
      return;
    }
  }
  forLanesIn(active, [&](U32 lane) {
    const U64 address = addresses[lane];
    if (!contains(window.range, address, size)) window = windowOf(wave, address, size, write);
    targets.lanes[lane] = window.host(address, lane);
  });
}

}  // namespace

Locate widestLocate() { return widest<locateLanes>(); }

bool straddlesRawBufferEnd(const Wave& wave, const Instruction& instruction, U64 size) {
  Addresses addresses;
  formAddresses(wave, instruction, instruction.offsets[0], addresses);
  const U64 base = bufferBase(wave, instruction);
  const U32 bytes = bufferBytes(wave, instruction);
  return std::ranges::any_of(std::span(addresses).first(wave.size), [&](U64 address) {
    return address - base < bytes && address - base + size > bytes;
  });
}

U64 addressOfLane(const Wave& wave, const Instruction& instruction, U32 lane) {
  Addresses addresses;
  formAddresses(wave, instruction, instruction.offsets[0], addresses);
  return addresses[lane];
}

}  // namespace hipshot::emulator::shader
