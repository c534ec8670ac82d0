#include "rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "timing.hpp"

namespace hipshot::perf {

const RowInfo& rowNamed(std::string_view name) {
  const auto* row = std::ranges::find(kRows, name, &RowInfo::name);
  if (row == kRows.end()) {
    throw std::invalid_argument(fmt::format("'{}' is no row; --help lists them", name));
  }
  return *row;
}

bool includesWait(const RowInfo& row, const Shape& shape) {
  return row.has(RowInfo::kUntilIdle) ||
         (row.has(RowInfo::kLaunches) && shape.nodes.size() > kPacketsThatFit);
}

}  // namespace hipshot::perf
