// The measurements of a comparison, arranged as the rows that it reports.

#pragma once

#include "comparison.hpp"

namespace hipshot::tools::ab {

// Each has one value from each run that has one, in the order of the runs.
struct Side {
  std::vector<double> values;  // for a function, the seconds of its mean call
  std::vector<double> counts;  // of the calls or the matches behind each value
};

struct Row {
  enum class Kind {
    Time,
    TimeInWindow,  // A faster runtime fits more work into a window, so less is not better.
    HigherIsBetter,
    LowerIsBetter,
  };

  std::string name;
  Kind kind = Kind::Time;
  std::array<Side, kRuntimes.size()> sides;
  std::vector<Row> parts;  // its percentiles, or a rank's functions

  bool isTime() const { return kind == Kind::Time || kind == Kind::TimeInWindow; }
  // Of the medians; above 1 if hipshot is better.
  std::optional<double> speedup() const;
  bool isWithinNoise() const;
};

inline constexpr std::array kFigurePercentiles = {1U, 10U, 90U, 99U};

struct Rows {
  Rows(const Settings& settings, const Comparison& comparison);

  std::vector<Row> figures;  // in the order printed
  Row wall;
  Row inHip;
  std::vector<Row> ranks;      // the time in HIP calls of each
  std::vector<Row> functions;  // the costliest first
};

}  // namespace hipshot::tools::ab
