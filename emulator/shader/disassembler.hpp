// LLVM's disassembler.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "dispatch.hpp"

namespace hipshot::emulator::shader {

// What machine code was compiled for. Only RDNA has waves of 32.
struct Target {
  Processor processor = Processor::kGfx90a;
  uint32_t waveSize = 64;
};

struct Disassembly {
  std::string text;  // as an assembler takes it
  uint64_t size = 0;
};

// The first instruction in `bytes`, if it is valid. Any thread may call this.
std::optional<Disassembly> disassemble(Target target, std::span<uint8_t> bytes);

}  // namespace hipshot::emulator::shader
