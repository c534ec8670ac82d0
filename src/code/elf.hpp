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

// Where a checked code object's variables and constants lie, from the address that it is loaded at.
struct DataSegment {
  uint64_t offset;
  uint64_t size;
};
std::vector<DataSegment> dataSegmentsOf(Bytes elf);

// Whether a checked code object has a variable of that name and size that only it can see.
bool hasLocalVariable(Bytes elf, std::string_view name, uint64_t size);

}  // namespace hipshot::code
