// What the runs of an A/B comparison have measured.

#pragma once

#include <array>
#include <map>

#include "ab.hpp"
#include "figures.hpp"

namespace hipshot::tools::ab {

inline constexpr std::array kRuntimes = {Runtime::Stock, Runtime::Hipshot};

inline constexpr std::array kCallPercentiles = {50U, 90U, 99U};

struct Calls {
  uint64_t count = 0;
  Seconds time{};  // of them all
  std::array<Seconds, kCallPercentiles.size()> percentiles{};
};

// By function; only those that were called.
using CallsByName = std::map<std::string, Calls>;

// The processes of one rank, or one process that has none. Those are numbered by their ids, which
// follow the order of their starts.
struct Rank {
  bool isGiven;  // by the job's launcher
  int number;

  auto operator<=>(const Rank&) const = default;
};

struct Run {
  Seconds wallTime;
  CallsByName calls;
  std::map<Rank, CallsByName> ranks;  // without percentiles
  std::vector<Figure> figures;        // in the order printed
};

struct Comparison {
  std::array<std::vector<Run>, kRuntimes.size()> runs;  // that succeeded
  std::vector<std::string> failuresOfStock;             // such as "run 2 on stock gave signal 11"
  Verdict verdict = Verdict::Agree;
  std::string finding;  // the verdict in words

  // Nothing is kept of a comparison in which hipshot has failed.
  bool hasResults() const { return !runs.back().empty(); }
};

}  // namespace hipshot::tools::ab
