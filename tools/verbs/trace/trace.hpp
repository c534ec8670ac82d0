// hipshot trace: a program's calls and the GPUs' work, as a timeline and as a summary of its
// graphs.

#pragma once

#include <filesystem>

#include "launcher/runtime.hpp"

namespace hipshot::tools::tracing {

struct Settings {
  std::vector<std::string> program;
  Emulation emulation;
  std::filesystem::path output = "hipshot-trace.json";
  double afterSeconds = 0;
  double forSeconds = 0;  // 0: until the program ends
};

// Returns the program's exit status.
int run(const Settings& settings);

}  // namespace hipshot::tools::tracing
