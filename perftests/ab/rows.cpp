#include "rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "timing.hpp"

namespace hipshot::perf {
namespace {

constexpr double kNoSlower = 1;

// Below these sizes the fixed cost of a launch hides that of its nodes.
bool hasLaunchTarget(const Shape& shape) {
  return shape.nodes.size() >= (shape.isChain() ? 27 : 36) && shape.nodes.size() <= kPacketsThatFit;
}

}  // namespace

const RowInfo& rowNamed(std::string_view name) {
  const auto* row = std::ranges::find(kRows, name, &RowInfo::name);
  if (row == kRows.end()) {
    throw std::invalid_argument(fmt::format("'{}' is no row; --help lists them", name));
  }
  return *row;
}

bool includesWait(const RowInfo& row, const Shape& shape) {
  return row.has(RowInfo::kLaunches) && shape.nodes.size() > kPacketsThatFit;
}

std::optional<double> targetSpeedup(const RowInfo& row, const Shape& shape) {
  if (row.speedup == 0) return std::nullopt;
  if (includesWait(row, shape)) return kNoSlower;
  if (row.has(RowInfo::kSmallArguments) && shape.largestArgumentBytes() > 64) return kNoSlower;
  if (row.has(RowInfo::kRepeatLaunch)) {
    if (shape.nodes.size() == 1) return 10;
    if (hasLaunchTarget(shape)) return shape.isChain() ? 15 : 30;
  }
  return row.speedup;
}

std::optional<double> limitOverFloor(const Shape& shape, double floor, double queues) {
  constexpr double kPerQueue = 0.3;
  if (!hasLaunchTarget(shape)) return std::nullopt;
  return shape.isChain() ? 1.25 * floor + kPerQueue : 2 * floor + kPerQueue * queues;
}

double memoryLimit(const Shape& shape) { return shape.meanArgumentBlockBytes() + 192; }

}  // namespace hipshot::perf
