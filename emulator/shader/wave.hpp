// Everything that an instruction can read or change.
#pragma once

#include <cstring>

#include "address_space.hpp"
#include "instruction.hpp"

namespace hipshot::emulator::shader {

class Code;

// As on hardware, registers and memory start with whatever their last user left.
struct Wave {
  enum class State : U8 { kReady, kAsleep, kAtBarrier, kEnded };

  // While an instruction executes, this is already the one after it.
  Instruction* pc = nullptr;
  State state = State::kEnded;
  U32 mode = 0;
  U32 hardwareId = 0;

  Code* code = nullptr;
  AddressSpace* memory = nullptr;
  MappedRange lds;
  MappedRange scratch;  // lane 0's; each further lane's lies scratchStride higher on the host
  U64 scratchStride = 0;

  U32 scalars[256];
  Lanes vectors[512];

  template <class T>
  T scalar(U32 index) const {
    T value;
    std::memcpy(&value, &scalars[index], sizeof value);
    return value;
  }
  template <class T>
  void setScalar(U32 index, T value) {
    std::memcpy(&scalars[index], &value, sizeof value);
  }
  // A scalar or constant operand; an absent one is zero.
  template <class T>
  T read(const Operand& operand) const {
    return operand.kind == Operand::Kind::kScalar ? scalar<T>(operand.index)
                                                  : static_cast<T>(operand.constant);
  }
  U64 exec() const { return scalar<U64>(kExec); }
};

}  // namespace hipshot::emulator::shader
