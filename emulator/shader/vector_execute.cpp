// Feeds a lane kernel its operands and stores its results.
#include <emmintrin.h>

#include <algorithm>

#include "lane_moves.hpp"
#include "vector.hpp"
#include "wave.hpp"

namespace hipshot::emulator::shader {
namespace {

// Room for a value of any type.
using Pair = std::array<Lanes, 2>;

[[gnu::always_inline]] inline void expand(U64 mask, Lanes& flags) {
  // Picking a half first keeps the loop to 32-bit elements.
  const auto low = static_cast<U32>(mask);
  const auto high = static_cast<U32>(mask >> 32);
  FOR_ALL_LANES(index) {
    const auto lane = static_cast<U32>(index);
    flags[index] = field(lane < 32 ? low : high, lane % 32);
  }
}

[[gnu::always_inline]] inline U64 compress(const Lanes& flags) {
  const auto* fours = reinterpret_cast<const __m128i*>(&flags);
  U64 mask = 0;
  for (U32 lane = 0; lane < kLanes; lane += 16, fours += 4) {
    const __m128i bytes =
        _mm_packs_epi16(_mm_packs_epi32(fours[0], fours[1]), _mm_packs_epi32(fours[2], fours[3]));
    mask |= static_cast<U64>(_mm_movemask_epi8(_mm_slli_epi16(bytes, 7))) << lane;
  }
  return mask;
}

[[gnu::always_inline]] inline void flushSubnormals(Lanes& floats) {
  FOR_ALL_LANES(lane) floats[lane] &= (floats[lane] & 0x7f800000) == 0 ? 0x80000000 : ~0U;
}

[[gnu::always_inline]] inline void modifySource(const Operand& source, Pair& value) {
  Lanes& low = value[0];
  if (source.width < 32) {
    const U32 above = 32 - source.width - source.shift;
    const U32 unused = 32 - source.width;
    const U32 kept = source.signExtended ? ~0U : ~0U >> unused;
    FOR_ALL_LANES(lane) low[lane] = (static_cast<I32>(low[lane] << above) >> unused) & kept;
  }
  if (source.widensHalf) {
    FOR_ALL_LANES(lane) writeLane(&low, lane, static_cast<float>(readLane<Half>(&low, lane)));
  }
  Lanes& top = value[isWide(source.type) ? 1 : 0];
  const U32 sign = isNarrow(source.type) ? 0x8000 : 0x80000000;
  const U32 kept = source.absolute ? ~sign : ~0U;
  const U32 flipped = source.negated ? sign : 0;
  FOR_ALL_LANES(lane) top[lane] = (top[lane] & kept) ^ flipped;
  if (source.flushed) flushSubnormals(low);
}

// The source's lanes: its own registers if they will do as they are, otherwise `spare`.
[[gnu::always_inline]] inline const Lanes* fetch(const Wave& wave, const Operand& source,
                                                 Pair& spare) {
  if (source.kind == Operand::Kind::kVector) {
    const Lanes* registers = &wave.vectors[source.index];
    if (!source.modified) return registers;
    spare[0] = registers[0];
    if (isWide(source.type)) spare[1] = registers[1];
  } else if (source.type == Type::kFlag) {
    expand(wave.read<U64>(source), spare[0]);
  } else if (isWide(source.type)) {
    const U64 value = wave.read<U64>(source);
    FOR_ALL_LANES(lane) writeLane(spare.data(), lane, value);
  } else {
    const U32 value = wave.read<U32>(source);
    FOR_ALL_LANES(lane) spare[0][lane] = value;
  }
  if (source.modified) modifySource(source, spare);
  return spare.data();
}

template <class T>
void scaleAndClamp(const Instruction& instruction, Pair& value) {
  for (U32 lane = 0; lane < kLanes; ++lane) {
    T result = readLane<T>(value.data(), lane) * static_cast<T>(instruction.scale);
    if (instruction.clamps) result = result > 0 ? std::min<T>(result, 1) : 0;
    writeLane(value.data(), lane, result);
  }
}

[[gnu::always_inline]] inline void modifyResult(const Wave& wave, const Instruction& instruction,
                                                Pair& value) {
  const Operand& result = instruction.result;
  if (instruction.clamps || instruction.scale != 1) {
    if (result.type == Type::kHalf) scaleAndClamp<Half>(instruction, value);
    if (result.type == Type::kFloat) scaleAndClamp<float>(instruction, value);
    if (result.type == Type::kDouble) scaleAndClamp<double>(instruction, value);
  }
  Lanes& low = value[0];
  if (result.flushed) flushSubnormals(low);
  if (result.width < 32) {
    const U32 unused = 32 - result.width;
    const U32 shift = result.shift;
    const U32 written = (result.signExtended ? ~0U : ~0U >> unused) << shift;
    const U32 kept = result.preservesRest ? ~written : 0;
    const Lanes& old = wave.vectors[result.index];
    FOR_ALL_LANES(lane) {
      const U32 part = static_cast<I32>(low[lane] << unused) >> unused;
      low[lane] = (part << shift & written) | (old[lane] & kept);
    }
  }
}

[[gnu::always_inline]] inline void store(Wave& wave, const Instruction& instruction, Pair& value,
                                         U64 active) {
  const Operand& result = instruction.result;
  if (result.modified) modifyResult(wave, instruction, value);
  Lanes written;
  expand(active, written);
  for (U32 word = 0; word < (isWide(result.type) ? 2 : 1); ++word) {
    Lanes& target = wave.vectors[result.index + word];
    const Lanes& source = value[word];
    FOR_ALL_LANES(lane) target[lane] ^= (target[lane] ^ source[lane]) & -written[lane];
  }
}

enum class Form { kPlain, kDpp, kPaired };

template <Form kForm>
[[gnu::always_inline]] inline void execute(Wave& wave, const Instruction& instruction) {
  std::array<Pair, 4> spare;
  Pair value;
  Lanes flags;
  LaneOperands operands{.result = value.data(), .flags = &flags};
  const auto fetchAll = [&](const Instruction& from) __attribute__((always_inline)) {
    for (U32 index = 0; index < from.sourceCount; ++index) {
      operands.sources[index] = fetch(wave, from.sources[index], spare[index]);
    }
  };
  U64 active = wave.exec();
  fetchAll(instruction);

  if constexpr (kForm == Form::kPaired) {
    // Both operations read their sources before either is stored.
    Pair partnerValue;
    instruction.kernel(operands);
    fetchAll(*instruction.partner);
    operands.result = partnerValue.data();
    instruction.partner->kernel(operands);
    store(wave, instruction, value, active);
    store(wave, *instruction.partner, partnerValue, active);
    return;
  }
  Pair moved;
  if constexpr (kForm == Form::kDpp) {
    const U64 exec = active;
    active = shuffleLanes(*instruction.shuffle, exec, operands.sources[0][0], moved[0]);
    if (isWide(instruction.sources[0].type)) {
      shuffleLanes(*instruction.shuffle, exec, operands.sources[0][1], moved[1]);
    }
    operands.sources[0] = moved.data();
  }

  const bool inPlace = active == wave.allLanes && !instruction.result.modified;
  if (inPlace) operands.result = &wave.vectors[instruction.result.index];
  instruction.kernel(operands);
  if (!inPlace && instruction.result) store(wave, instruction, value, active);
  if (instruction.flagResult) {
    const U64 mask = compress(flags) & active;
    wave.setLaneMask(instruction.flagResult.index, mask);
    if (instruction.writesExec) wave.setScalar(kExec, mask);
  }
}

// A copy of the instruction with the wave's mode spelled out in its operands.
Instruction underMode(const Wave& wave, const Instruction& instruction) {
  Instruction copy{.sources = instruction.sources,
                   .result = instruction.result,
                   .kernel = instruction.kernel,
                   .flagResult = instruction.flagResult,
                   .sourceCount = instruction.sourceCount,
                   .writesExec = instruction.writesExec,
                   .clamps = instruction.clamps,
                   .scale = instruction.scale,
                   .shuffle = instruction.shuffle};
  if (instruction.partner) {
    copy.partner = std::make_unique<Instruction>(underMode(wave, *instruction.partner));
  }

  const U32 m0 = (wave.mode & kModeIndexing) != 0 ? wave.scalars[kM0] : 0;
  const auto adjust = [&](Operand& operand, U32 indexingBit, U32 subnormalBit) {
    if (operand.kind == Operand::Kind::kVector && field(m0, indexingBit) != 0) {
      operand.index = (operand.index + field(m0, 0, 8)) % kFirstAccumulator;
    }
    if (operand.type == Type::kFloat && field(wave.mode, subnormalBit) == 0) {
      operand.flushed = operand.modified = true;
    }
    if (isFloating(operand.type) && (wave.mode & kModeRounding) != 0) {
      raise(Fault::Kind::kIllegalInstruction, "unimplemented rounding mode");
    }
  };
  for (U32 index = 0; index < 3; ++index) adjust(copy.sources[index], 12 + index, 4);
  adjust(copy.result, 15, 5);
  return copy;
}

template <Form kForm>
[[gnu::noinline]] void executeUnderMode(Wave& wave, const Instruction& instruction) {
  widest<execute<kForm>>()(wave, underMode(wave, instruction));
}

// `kRelevant` has the bits of the mode that can change what the instruction does.
template <Form kForm, U32 kRelevant>
[[gnu::always_inline]] inline void checkModeAndExecute(Wave& wave, const Instruction& instruction) {
  if (((wave.mode ^ kModeFloatSubnormals) & kRelevant) != 0) [[unlikely]] {
    executeUnderMode<kForm>(wave, instruction);
  } else {
    execute<kForm>(wave, instruction);
  }
}

}  // namespace

Handler vectorHandler(const Instruction& instruction) {
  constexpr U32 kWholeMode = kModeIndexing | kModeRounding | kModeFloatSubnormals;
  if (instruction.partner) return widest<checkModeAndExecute<Form::kPaired, kWholeMode>>();
  if (instruction.shuffle) return widest<checkModeAndExecute<Form::kDpp, kWholeMode>>();
  if (isFloating(instruction.sources[0].type) || isFloating(instruction.result.type)) {
    return widest<checkModeAndExecute<Form::kPlain, kWholeMode>>();
  }
  return widest<checkModeAndExecute<Form::kPlain, kModeIndexing>>();
}

}  // namespace hipshot::emulator::shader
