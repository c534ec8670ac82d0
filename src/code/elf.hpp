#pragma once

#include <vector>

#include "code/bytes.hpp"

namespace hipshot::code {

// Of a kernel's descriptor, whose symbol ends in ".kd".
inline constexpr uint64_t kDescriptorBytes = 64;

bool isElf(Bytes bytes);

// The AMD GPU code object that `bytes` start with. ROCr trusts an ELF file's tables, so this throws
// hipErrorInvalidImage unless all that they point to lies within the result.
Bytes checkedElf(Bytes bytes);

// The contents of a checked code object's metadata notes. A linker leaves one for each input.
std::vector<Bytes> metadataNotesOf(Bytes elf);

}  // namespace hipshot::code
