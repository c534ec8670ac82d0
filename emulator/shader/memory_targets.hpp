// From a memory instruction's operands to each lane's place in the host's memory.
#pragma once

#include "wave.hpp"

namespace hipshot::emulator::shader {

// Past the end of a raw buffer, a lane reads zeros and what it writes is lost.
struct alignas(8) Nowhere {
  std::byte zeros[16];
  std::byte written[16];
};
inline Nowhere nowhere;

// A buffer that is not the private segment. Its bounds are checked for each word of an access.
inline bool namesRawBuffer(const Wave& wave, const Instruction& instruction) {
  constexpr U32 kAddsLaneId = 23;
  return instruction.addressing == Addressing::kBuffer &&
         field(wave.scalars[instruction.scalarAddress.index + 3], kAddsLaneId) == 0;
}

// Whether some lane's access of `size` bytes lies partly inside a raw buffer and partly past it.
bool straddlesRawBufferEnd(const Wave& wave, const Instruction& instruction, U64 size);

inline bool straddlesBufferEnd(const Wave& wave, const Instruction& instruction, U64 size) {
  return namesRawBuffer(wave, instruction) && straddlesRawBufferEnd(wave, instruction, size);
}

// Where one access of each active lane lands on the host. Faults come before anything is changed.
struct Targets {
  std::byte*
      run;  // not null if all lanes of the wave follow one another from here; else see `lanes`
  std::array<std::byte*, kLanes> lanes;
};

// `part` picks one of the instruction's offsets.
using Locate = void (*)(const Wave&, const Instruction&, U32 part, U64 size, Access, Targets&);
Locate widestLocate();

U64 addressOfLane(const Wave& wave, const Instruction& instruction, U32 lane);

}  // namespace hipshot::emulator::shader
