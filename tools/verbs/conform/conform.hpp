// hipshot conform: runs each case of Catch2 suites in its own process, on each runtime.

#pragma once

#include <string>
#include <vector>

#include "launcher/runtime.hpp"
#include "selection.hpp"

namespace hipshot::tools::conform {

struct Settings {
  std::vector<std::string> binaries;
  std::vector<Runtime> runtimes = {Runtime::Hipshot, Runtime::Stock};
  Emulation emulation;
  Selection selection;
  double timeoutSeconds = 60;
  unsigned jobs = 1;
  std::string junitFile;
  std::string logFolder = "conform-logs";
};

// Prints progress to standard error and the results to standard output. Returns false if a case
// failed, crashed or timed out on hipshot. Bad input throws std::invalid_argument before any runs.
bool run(const Settings& settings);

}  // namespace hipshot::tools::conform
