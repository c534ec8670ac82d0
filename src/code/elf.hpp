#pragma once

#include "code/bytes.hpp"

namespace hipshot::code {

bool isElf(Bytes bytes);

// The AMD GPU code object that `bytes` start with. ROCr trusts an ELF file's tables, so this throws
// hipErrorInvalidImage unless all that they point to lies within the result.
Bytes checkedElf(Bytes bytes);

}  // namespace hipshot::code
