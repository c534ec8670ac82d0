// hipshot explain: runs a program, and shows what each of its graphs asks of the GPU.

#pragma once

#include "launcher/runtime.hpp"

namespace hipshot::tools::explain {

struct Settings {
  std::vector<std::string> program;
  Emulation emulation;
  bool listsPackets = false;
  std::filesystem::path picture;  // of the first graph; empty for none
};

// Prints the tables to standard output once the program has ended, and returns its exit status.
int run(const Settings& settings);

}  // namespace hipshot::tools::explain
