// hipshot ab: runs one program on stock and on hipshot by turns, and compares.

#pragma once

#include "launcher/runtime.hpp"

namespace hipshot::tools::ab {

// What is left out at the start of each run. The three parts follow each other.
struct WarmUp {
  std::string until;  // a pattern in the output; empty for none
  unsigned figures = 0;
  double seconds = 0;

  bool isAny() const { return !until.empty() || figures != 0 || seconds != 0; }
};

struct Settings {
  std::vector<std::string> program;
  Emulation emulation;
  unsigned runs = 5;              // on each runtime
  unsigned warmUpRuns = 0;        // before those
  std::string figure;             // a pattern in the output; empty for none
  bool takesExpressions = false;  // Patterns are regular expressions, and not plain text.
  bool isLowerBetter = false;
  WarmUp warmUp;
  double windowSeconds = 0;  // after the warm-up; 0 lets the program end by itself
  double timeoutSeconds = 1e6;
  bool comparesOutput = false;
  bool printsJson = false;
};

// The values are the command's exit statuses.
enum class Verdict { Agree = 0, Disagree = 1, AllFail = 3 };

// Prints progress to standard error and the comparison to standard output.
Verdict run(const Settings& settings);

}  // namespace hipshot::tools::ab
