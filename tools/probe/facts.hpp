// The lines of the doctor's report, some of which its child process prints.

#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <string>

namespace hipshot::tools::probe {

inline void printFact(std::string_view subject, std::string_view fact) {
  fmt::print("{:11}{}\n", subject, fact);
}

// Empty if the file is missing.
inline std::string firstLineOf(const std::filesystem::path& file) {
  std::string line;
  std::getline(std::ifstream(file), line);
  return line;
}

}  // namespace hipshot::tools::probe
