#pragma once

#include <string>
#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

bool isElf(Bytes bytes);

// The AMD GPU code object that `bytes` start with. ROCr trusts an ELF file's tables, so this throws
// hipErrorInvalidImage unless all that they point to lies within the result.
Bytes checkedElf(Bytes bytes);

// The functions of a checked code object whose machine code holds `word`. Code that no symbol
// covers has an empty name.
std::vector<std::string> functionsWithWord(Bytes elf, uint32_t word);

}  // namespace hipshot::code
