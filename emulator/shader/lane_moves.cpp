#include "lane_moves.hpp"

#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

constexpr U32 kDpp16 = 0xfa;
constexpr U32 kDpp8 = 0xe9;
constexpr U32 kDpp8ReadingInactive = 0xea;

void readFirstLane(Wave& wave, const Instruction& instruction) {
  const U32 lane = wave.firstActiveLane();
  wave.scalars[instruction.result.index] = wave.vectors[instruction.sources[0].index][lane];
}

void readOneLane(Wave& wave, const Instruction& instruction) {
  const U32 lane = wave.read<U32>(instruction.sources[1]) % wave.size;
  wave.scalars[instruction.result.index] = wave.vectors[instruction.sources[0].index][lane];
}

void writeOneLane(Wave& wave, const Instruction& instruction) {
  const U32 lane = wave.read<U32>(instruction.sources[1]) % wave.size;
  wave.vectors[instruction.result.index][lane] = wave.read<U32>(instruction.sources[0]);
}

void swapRegisters(Wave& wave, const Instruction& instruction) {
  Lanes& first = wave.vectors[instruction.sources[0].index];
  Lanes& second = wave.vectors[instruction.result.index];
  forLanesIn(wave.exec(), [&](U32 lane) { std::swap(first[lane], second[lane]); });
}

void storeShuffled(Wave& wave, const Instruction& instruction, const LaneShuffle& shuffle) {
  Lanes moved;
  const U64 active =
      shuffleLanes(shuffle, wave.exec(), wave.vectors[instruction.sources[0].index], moved);
  forLanesIn(active, [&](U32 lane) { wave.vectors[instruction.result.index][lane] = moved[lane]; });
}

// Two scalars hold a column for each of 16 lanes. `kRowFlip` picks the lane's own row or the other.
template <U32 kRowFlip>
void permuteRows(Wave& wave, const Instruction& instruction) {
  const auto& sources = instruction.sources;
  const U64 columns = wave.read<U32>(sources[1]) | U64{wave.read<U32>(sources[2])} << 32;
  LaneShuffle shuffle{.readsInactive = field(sources[3].constant, 0) != 0,
                      .missingIsZero = field(sources[3].constant, 1) != 0};
  for (U32 lane = 0; lane < kLanes; ++lane) {
    shuffle.from[lane] =
        static_cast<I8>(((lane & ~15) ^ kRowFlip) | (columns >> lane % 16 * 4 & 15));
  }
  storeShuffled(wave, instruction, shuffle);
}

void swapHalvesOfWave(Wave& wave, const Instruction& instruction) {
  if (wave.size != kLanes) return;
  LaneShuffle shuffle{.readsInactive = true};
  for (U32 lane = 0; lane < kLanes; ++lane) shuffle.from[lane] = static_cast<I8>(lane ^ 32);
  storeShuffled(wave, instruction, shuffle);
}

// M0 is added to the number of the source register, of the destination, or of both.
template <bool kIndexesSource, bool kIndexesResult>
void moveRelative(Wave& wave, const Instruction& instruction) {
  const auto registerAt = [&](U32 index, bool isIndexed) -> Lanes& {
    return wave.vectors[(index + (isIndexed ? wave.scalars[kM0] : 0)) % kFirstAccumulator];
  };
  const Operand& source = instruction.sources[0];
  const Lanes& from = registerAt(source.index, kIndexesSource);
  Lanes& to = registerAt(instruction.result.index, kIndexesResult);
  forLanesIn(wave.exec(), [&](U32 lane) {
    to[lane] = source.kind == Operand::Kind::kVector ? from[lane] : wave.read<U32>(source);
  });
}

}  // namespace

I32 dppSourceLane(U32 control, I32 lane) {
  constexpr I32 kNone = -1;
  const I32 row = lane & ~15;
  const I32 column = lane & 15;
  const auto count = static_cast<I32>(control & 15);
  if (control < 0x100) return (lane & ~3) + static_cast<I32>(field(control, lane % 4 * 2, 2));
  switch (control & ~15U) {
    case 0x100: return column + count < 16 ? lane + count : kNone;  // row_shl
    case 0x110: return column >= count ? lane - count : kNone;      // row_shr
    case 0x120: return row + ((column - count) & 15);               // row_ror
    case 0x150: return row + count;                                 // row_newbcast, or row_share
    case 0x160: return lane ^ count;                                // row_xmask
    default: break;
  }
  switch (control) {
    case 0x130: return lane < 63 ? lane + 1 : kNone;  // wave_shl
    case 0x134: return (lane + 1) & 63;               // wave_rol
    case 0x138: return lane - 1;                      // wave_shr
    case 0x13c: return (lane - 1) & 63;               // wave_ror
    case 0x140: return lane ^ 15;                     // row_mirror
    case 0x141: return lane ^ 7;                      // row_half_mirror
    case 0x142: return row - 1;                       // row_bcast:15
    case 0x143: return lane >= 32 ? 31 : kNone;       // row_bcast:31
    default: raise(Fault::Kind::kIllegalInstruction, "invalid DPP control");
  }
}

bool isDppCode(U32 code) { return code == kDpp16 || code == kDpp8 || code == kDpp8ReadingInactive; }

LaneShuffle decodeDpp(const Encoded& encoded, U32 code) {
  const U32 word = encoded.last;
  if (code != kDpp16) {
    LaneShuffle shuffle{.readsInactive = code == kDpp8ReadingInactive, .missingIsZero = true};
    for (U32 lane = 0; lane < kLanes; ++lane) {
      shuffle.from[lane] = static_cast<I8>((lane & ~7) + field(word, 8 + lane % 8 * 3, 3));
    }
    return shuffle;
  }
  // RDNA lacks the controls that leave a row, and gfx9 lacks row_xmask.
  const U32 control = field(word, 8, 9);
  const bool leavesRow = control >> 4 == 0x13 || control == 0x142 || control == 0x143;
  if (encoded.isRdna() ? leavesRow : control >= 0x160) encoded.unimplemented();
  LaneShuffle shuffle{
      .enabled = 0, .readsInactive = field(word, 18) != 0, .missingIsZero = field(word, 19) != 0};
  for (I32 lane = 0; lane < I32{kLanes}; ++lane) {
    shuffle.from[lane] = static_cast<I8>(dppSourceLane(control, lane));
    shuffle.enabled |= U64{field(word, 28 + lane / 16) & field(word, 24 + lane / 4 % 4)} << lane;
  }
  return shuffle;
}

U64 shuffleLanes(const LaneShuffle& shuffle, U64 exec, const Lanes& source, Lanes& moved) {
  const U64 readable = shuffle.readsInactive ? kAllLanes : exec;
  U64 served = shuffle.missingIsZero ? kAllLanes : 0;
  for (U32 lane = 0; lane < kLanes; ++lane) {
    const I8 from = shuffle.from[lane];
    const bool present = from >= 0 && (readable >> from & 1) != 0;
    moved[lane] = present ? source[from] : 0;
    served |= U64{present} << lane;
  }
  return served & shuffle.enabled & exec;
}

void defineLaneMoves(Table<LaneMove>& table) {
  table.insert("v_nop", {doNothing});
  table.insert("v_readfirstlane_b32", {readFirstLane, true});
  table.insert("v_readlane_b32", {readOneLane, true});
  table.insert("v_writelane_b32", {writeOneLane});
  table.insert("v_swap_b32", {swapRegisters});
  table.insert("v_permlane16_b32", {permuteRows<0>});
  table.insert("v_permlanex16_b32", {permuteRows<16>});
  table.insert("v_permlane64_b32", {swapHalvesOfWave});
  table.insert("v_movrels_b32", {moveRelative<true, false>});
  table.insert("v_movreld_b32", {moveRelative<false, true>});
  table.insert("v_movrelsd_b32", {moveRelative<true, true>});
}

}  // namespace hipshot::emulator::shader
