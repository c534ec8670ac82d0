// Instructions that reach memory. Each access is written once and serves every address space.
#pragma once

#include "decode.hpp"

namespace hipshot::emulator::shader {

struct MemoryOperation {
  Handler execute = nullptr;
  U32 size = 0;  // of one access, in bytes
};

// LDS, scalar and image instructions are listed by mnemonic (without _rtn and st64), and the others
// by what follows flat_, global_, scratch_ or buffer_.
using MemoryTable = Table<MemoryOperation>;

void defineMemoryOperations(MemoryTable& table);
void defineImageOperations(MemoryTable& table);

}  // namespace hipshot::emulator::shader
