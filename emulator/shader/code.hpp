// Decoded instructions by GPU address.
#pragma once

#include <unordered_map>

#include "address_space.hpp"
#include "disassembler.hpp"
#include "instruction.hpp"

namespace hipshot::emulator::shader {

// An instruction is decoded when a wave first reaches it, so neither data between functions nor an
// unknown instruction on a path not taken does any harm. Instructions never move.
class Code {
 public:
  explicit Code(Target target) : target_(target) {}

  bool isRdna() const { return shader::isRdna(target_.processor); }

  // Possibly not decoded yet.
  Instruction* at(U64 address);
  void decode(Instruction& instruction, AddressSpace& memory);

 private:
  const Target target_;
  std::unordered_map<U64, Instruction> instructions_;
};

}  // namespace hipshot::emulator::shader
