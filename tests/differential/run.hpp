#pragma once

#include <cstdint>

namespace hipshot::differential {

struct Run {
  uint64_t first = 0;  // the first program's seed
  uint64_t count = 1;
  bool suitsStock = false;
  bool lists = false;
};

// Runs the programs one after another. Ends the process at the first that fails.
void runPrograms(const Run& run);

}  // namespace hipshot::differential
