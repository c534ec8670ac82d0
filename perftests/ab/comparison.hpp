// Runs the two runtimes and the floor in turn, and holds what came of it.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/runtime.hpp"
#include "reading.hpp"
#include "rows.hpp"
#include "timing.hpp"

namespace hipshot::perf {

struct Method {
  bool emulated = false;
  bool pm4 = false;  // hipshot has HIPSHOT_PUBLISH=pm4, and an emulated GPU is a gfx1100
  unsigned rounds = 3;
  unsigned budgetMilliseconds = 30;  // of sampling, for one row in one round
  unsigned limitSeconds = 20;        // for the same, with its set-up
  std::string stockVersion;          // as hipRuntimeGetVersion gives it
};

// One row on one runtime. After a failure it is not tried again, and has no figure.
struct Series {
  std::vector<Reading> rounds;
  std::string failure;

  std::optional<Reading> lowest() const;
};

struct Comparison {
  const RowInfo* row = nullptr;
  std::string shape;  // empty for a row without one
  size_t nodes = 0;
  bool includesWait = false;
  Series stock;
  Series hipshot;
  Series floor;  // for Row::Launch only

  // Stock's lowest median over hipshot's.
  std::optional<double> ratio() const;
  // The least and the greatest ratio within one round.
  std::optional<std::pair<double, double>> spread() const;
};

class Comparer {
 public:
  explicit Comparer(Method method);

  // The rows keep the order of kRows, and either all or none of them have a shape.
  std::vector<Comparison> compare(const Shape& shape,
                                  const std::vector<const RowInfo*>& rows) const;

 private:
  void runRound(tools::Runtime runtime, const Shape& shape, std::vector<Comparison>& comparisons,
                Series Comparison::* side) const;
  void runFloor(const Shape& shape, Comparison& launch) const;

  Method method_;
};

// A tool for rocprofiler-register. It is built only where ROCm has that.
inline std::filesystem::path idleTool() { return tools::executableFolder() / "libidle_tool.so"; }

// Throws std::runtime_error if stock does not run.
std::string askStockVersion(const Method& method);

// Those that graph-measure or graph-floor has printed.
std::vector<Reading> readingsIn(std::string_view output);

}  // namespace hipshot::perf
