// LLVM's disassembler.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dispatch.hpp"

namespace hipshot::emulator::shader {

struct Disassembly {
  std::string text;  // as an assembler takes it
  uint64_t size = 0;
};

// The first instruction in `bytes`, if it is valid. Any thread may call this.
std::optional<Disassembly> disassemble(Processor processor, std::span<uint8_t> bytes);

}  // namespace hipshot::emulator::shader
