// The outcome of an A/B comparison, as a table and as JSON.

#pragma once

#include <array>
#include <map>

#include "ab.hpp"

namespace hipshot::tools::ab {

inline constexpr std::array kRuntimes = {Runtime::Stock, Runtime::Hipshot};

struct Calls {
  uint64_t count;
  Seconds time;  // of them all
};

struct Run {
  Seconds wallTime;
  std::map<std::string, Calls> calls;  // by function; only those that were called
};

struct Comparison {
  std::array<std::vector<Run>, kRuntimes.size()> runs;
  Verdict verdict = Verdict::Agree;
  std::string finding;  // the verdict in words
};

// Times are left out unless the runs agree.
std::string formatTable(const Settings& settings, const Comparison& comparison);
std::string formatJson(const Settings& settings, const Comparison& comparison);

// Three digits and a unit.
std::string formatTime(Seconds time);

}  // namespace hipshot::tools::ab
