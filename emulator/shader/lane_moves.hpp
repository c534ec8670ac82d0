// Instructions that move values between lanes or between registers, and compute nothing.
#pragma once

#include "decode.hpp"

namespace hipshot::emulator::shader {

// The lane that `lane` reads under a DPP control; negative where there is none.
I32 dppSourceLane(U32 control, I32 lane);

// What the instruction's DPP word asks for. `code` is what stands in place of source 0.
bool isDppCode(U32 code);
LaneShuffle decodeDpp(const Encoded& encoded, U32 code);

// Returns the lanes that take part.
U64 shuffleLanes(const LaneShuffle& shuffle, U64 exec, const Lanes& source, Lanes& moved);

struct LaneMove {
  Handler execute;
  bool writesScalar = false;
};

// Source 3 of each is a constant: the encoding's op_sel bits.
void defineLaneMoves(Table<LaneMove>& table);

}  // namespace hipshot::emulator::shader
