// Presents the results of `hipshot conform`.

#pragma once

#include <span>
#include <string>
#include <vector>

#include "launcher/runtime.hpp"
#include "suite.hpp"

namespace hipshot::tools::conform {

struct CaseResult {
  const Suite* suite = nullptr;
  std::string name;
  std::vector<Outcome> outcomes;  // one for each runtime, in their order
};

// Every case that is not a pass everywhere, then the totals, with the runtimes side by side.
std::string formatTables(std::span<const Runtime> runtimes, std::span<const CaseResult> results);

// One test suite for each binary and runtime. The results of a binary must be adjacent.
std::string formatJunit(std::span<const Runtime> runtimes, std::span<const CaseResult> results);

}  // namespace hipshot::tools::conform
