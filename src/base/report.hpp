#pragma once

#include <cstdio>
#include <string_view>

#include "base/printable.hpp"

namespace hipshot {

// Writes one line, prefixed with the library's name.
inline void report(std::string_view message, std::FILE* file = stderr) {
  std::fprintf(file, "hipshot: %s\n", printable(message).c_str());
}

}  // namespace hipshot
