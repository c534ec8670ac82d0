#pragma once

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <string>

namespace hipshot {

// Writes one line, prefixed with the library's name.
inline void report(std::string_view message, std::FILE* file = stderr) {
  // Names and paths are the program's, and must neither start a line nor steer a terminal.
  std::string line(message);
  std::ranges::replace_if(line, [](unsigned char byte) { return std::iscntrl(byte) != 0; }, '?');
  std::fprintf(file, "hipshot: %s\n", line.c_str());
}

}  // namespace hipshot
