// The GPU's times for each way to publish, and what follows from them.

#pragma once

#include <map>
#include <string>
#include <vector>

#include "probe/workloads.hpp"
#include "publication/way.hpp"

namespace hipshot::tools::tune {

// For each of probe::kReplays, the microseconds of one node in each of several processes.
using Times = std::array<std::vector<double>, probe::kReplays.size()>;

struct Race {
  Times stock;                             // empty where it has not run
  std::map<publication::Way, Times> ways;  // those that work, and always the host's

  // The host's, unless another is clearly faster on some graph and clearly slower on none. Of
  // several such, it is the one with the least sum of medians.
  publication::Way winner() const;

  // The emulator's clock says nothing about a GPU's, so its times are only set against each other.
  std::string table(bool isEmulated) const;
};

}  // namespace hipshot::tools::tune
