#pragma once

#include <array>
#include <climits>

namespace hipshot::tools::loader {

using Soname = std::array<char, NAME_MAX + 1>;

// Reads the name that a shared library gives itself; empty if it has none. Returns false if the
// file is missing or no 64-bit ELF file.
bool readSoname(const char* path, Soname& soname);

}  // namespace hipshot::tools::loader
