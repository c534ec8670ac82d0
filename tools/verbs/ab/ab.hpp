// hipshot ab: runs one program on stock and on hipshot by turns, and compares.

#pragma once

#include "launcher/runtime.hpp"

namespace hipshot::tools::ab {

struct Settings {
  std::vector<std::string> program;
  Emulation emulation;
  unsigned runs = 5;  // on each runtime
  double timeoutSeconds = 1e6;
  bool comparesOutput = false;
  bool printsJson = false;
};

// The values are the command's exit statuses.
enum class Verdict { Agree = 0, Disagree = 1, AllFail = 3 };

// Prints progress to standard error and the comparison to standard output.
Verdict run(const Settings& settings);

}  // namespace hipshot::tools::ab
