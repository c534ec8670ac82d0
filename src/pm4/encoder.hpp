// PM4, the command processor's own language, as gfx10.3 and gfx11 take it.

#pragma once

#include <array>
#include <cstring>
#include <span>

#include "aql/packet.hpp"
#include "base/utility.hpp"
#include "pm4/program.hpp"

namespace hipshot::pm4 {

enum class Opcode : Word {
  DispatchDirect = 0x15,
  IndirectBuffer = 0x3f,
  EventWrite = 0x46,
  AcquireMemory = 0x58,
  SetShaderRegisters = 0x76,
};

// The first word of a command, which `operands` more words follow.
constexpr Word header(Opcode opcode, Word operands) {
  constexpr Word kType3 = Word{3} << 30;
  constexpr Word kForCompute = 1 << 1;
  const bool namesShaders =
      opcode == Opcode::DispatchDirect || opcode == Opcode::SetShaderRegisters;
  return kType3 | (operands - 1) << 16 | static_cast<Word>(opcode) << 8 |
         (namesShaders ? kForCompute : 0);
}

inline constexpr size_t kMostWordsInBuffer = (1 << 20) - 1;

// The AQL packet that runs a buffer, which must lie in executable memory. The buffer does its own
// acquire.
inline aql::Packet startPacket(const void* buffer, size_t words, aql::Scope release) {
  constexpr uint64_t kFormat = 1;
  constexpr uint64_t kIsValid = 1 << 23;
  constexpr uint64_t kWordsLeftInPacket = 10;
  return {{
      aql::Packet::header(aql::PacketType::Vendor, {.release = release}) | kFormat << 16 |
          uint64_t{header(Opcode::IndirectBuffer, 3)} << 32,
      reinterpret_cast<uint64_t>(buffer),
      words | kIsValid | kWordsLeftInPacket << 32,
  }};
}

using Extent = std::array<Word, 3>;

struct Dispatch {
  const Program* program = nullptr;
  Extent blocks{};
  Extent blockSize{};
  Word groupBytes = 0;
  uint64_t arguments = 0;
};

// Where the words of a dispatch lie that are written even if they have not changed.
struct Place {
  static constexpr uint32_t kNone = 0;

  uint32_t arguments = kNone;  // the lower half of their address
  uint32_t blocks = kNone;
};

// Whether patch() can turn one dispatch into the other.
inline bool canPatch(const Dispatch& older, const Dispatch& newer) {
  return older.program == newer.program && older.blockSize == newer.blockSize &&
         older.groupBytes == newer.groupBytes && older.arguments >> 32 == newer.arguments >> 32;
}

inline void patch(Word* buffer, Place place, const Dispatch& newer) {
  if (place.arguments != Place::kNone) buffer[place.arguments] = static_cast<Word>(newer.arguments);
  std::memcpy(&buffer[place.blocks], newer.blocks.data(), sizeof newer.blocks);
}

// Writes one buffer. Its dispatches run side by side unless order() comes between them. A register
// is written for the first dispatch, and then only when its value changes.
class Encoder {
 public:
  // The most that a buffer takes: some for its ends, and some for each dispatch and its order().
  static constexpr size_t kWordsAtEnds = 29;
  static constexpr size_t kMostWordsPerDispatch = 41;

  // `room` must be enough for the whole buffer.
  Encoder(Word* room, aql::Scope acquire) : start_(room), next_(room) {
    invalidate(acquire);
    write(Register::Restart, Extent{});
    write(Register::ResourceLimits, std::array{Word{0}});
    write(Register::ScratchRingSize, std::array{Word{0}});
  }

  size_t size() const { return next_ - start_; }

  // Later dispatches start when all earlier ones have finished, and see what those wrote. At system
  // scope this is a release and an acquire of that scope too.
  void order(aql::Scope scope) {
    waitForDispatches();
    invalidate(scope);
  }

  Place dispatch(const Dispatch& dispatch) {
    constexpr Word kLdsGranule = 512;
    constexpr int kLdsShift = 15;
    constexpr Word kRunFromFirstBlock = 1 << 0 | 1 << 2;
    constexpr Word kWave32 = 1 << 15;
    const Program& program = *dispatch.program;
    const auto granules = static_cast<Word>(divideRoundingUp(dispatch.groupBytes, kLdsGranule));
    update(Register::BlockSize, blockSize_, dispatch.blockSize);
    update(Register::Entry, entry_,
           {static_cast<Word>(program.entry >> 8), static_cast<Word>(program.entry >> 40)});
    update(Register::Resources1And2, resources1And2_,
           {program.resources1, program.resources2 | granules << kLdsShift});
    update(Register::Resources3, resources3_, {program.resources3});
    hasDispatched_ = true;

    const Place place = {giveScalars(program, dispatch.arguments), position() + 1};
    put(header(Opcode::DispatchDirect, 4), dispatch.blocks[0], dispatch.blocks[1],
        dispatch.blocks[2], kRunFromFirstBlock | (program.isWave32 ? kWave32 : 0));
    return place;
  }

  // The packet that starts the buffer completes at its last word, whatever is still running.
  // That packet has the release too, but firmware is not known to honour it there.
  std::span<const Word> finish(aql::Scope release) {
    waitForDispatches();
    if (release == aql::Scope::System) invalidate(release);
    return {start_, next_};
  }

 private:
  // Offsets among the shader registers.
  enum Register : Word {
    BlockSize = 0x207,
    Entry = 0x20c,
    Resources1And2 = 0x212,
    ResourceLimits = 0x215,
    ScratchRingSize = 0x218,
    Restart = 0x21b,
    Resources3 = 0x228,
    UserData = 0x240,
  };

  uint32_t position() const { return static_cast<uint32_t>(size()); }

  template <class... Words>
  void put(Words... words) {
    ((*next_++ = words), ...);
  }

  void waitForDispatches() {
    constexpr Word kComputePartialFlush = 7 | 4 << 8;
    put(header(Opcode::EventWrite, 1), kComputePartialFlush);
  }

  // The caches in front of L2 hold nothing dirty, so within the GPU it is enough to empty them.
  void invalidate(aql::Scope scope) {
    constexpr Word kScalarVectorAndL1 = 1 << 7 | 1 << 8 | 1 << 9;
    constexpr Word kInstructions = 1 << 0;
    constexpr Word kL2AndItsMetadata = 1 << 4 | 1 << 5 | 1 << 14 | 1 << 15;  // written back too
    constexpr Word kPollInterval = 10;
    const Word caches =
        kScalarVectorAndL1 | (scope == aql::Scope::System ? kInstructions | kL2AndItsMetadata : 0);
    // A size and a base that mean all addresses come before the interval.
    put(header(Opcode::AcquireMemory, 7), 0U, 0xffff'ffffU, 0xff'ffffU, 0U, 0U, kPollInterval,
        caches);
  }

  void write(Word first, std::span<const Word> values) {
    put(header(Opcode::SetShaderRegisters, 1 + values.size()), first);
    for (const Word value : values) put(value);
  }

  // One command costs two words, so it spans any register between those that change.
  template <size_t kCount>
  void update(Word first, std::array<Word, kCount>& held, const std::array<Word, kCount>& wanted) {
    size_t from = 0;
    size_t to = kCount;
    if (hasDispatched_) {
      while (from != to && held[from] == wanted[from]) ++from;
      if (from == to) return;
      while (held[to - 1] == wanted[to - 1]) --to;
    }
    write(first + from, {&wanted[from], to - from});
    held = wanted;
  }

  // Returns where it wrote the lower half of the arguments' address. The scratch buffer's four
  // registers are zero, since no kernel here uses scratch.
  uint32_t giveScalars(const Program& program, uint64_t arguments) {
    const std::array halves = {static_cast<Word>(arguments), static_cast<Word>(arguments >> 32)};
    if (program.takesScratchBuffer && !holdsScratchBuffer_) {
      write(Register::UserData, std::array<Word, 4>{});
      holdsScratchBuffer_ = true;
      upperHalf_.reset();
    }
    if (!program.takesArguments) return Place::kNone;
    if (holdsScratchBuffer_ != program.takesScratchBuffer) upperHalf_.reset();
    holdsScratchBuffer_ = program.takesScratchBuffer;
    const uint32_t lowerHalf = position() + 2;
    write(Register::UserData + (holdsScratchBuffer_ ? 4 : 0),
          {halves.data(), upperHalf_ == halves[1] ? 1U : 2U});
    upperHalf_ = halves[1];
    return lowerHalf;
  }

  Word* start_;
  Word* next_;

  // What the registers hold. Firmware sets them for its own dispatches, so nothing is known at
  // first.
  bool hasDispatched_ = false;
  Extent blockSize_{};
  std::array<Word, 2> entry_{};
  std::array<Word, 2> resources1And2_{};
  std::array<Word, 1> resources3_{};
  bool holdsScratchBuffer_ = false;
  std::optional<Word> upperHalf_;  // of the arguments' address
};

}  // namespace hipshot::pm4
