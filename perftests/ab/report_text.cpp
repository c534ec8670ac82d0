#include <algorithm>

#include "report.hpp"

namespace hipshot::perf {
namespace {

constexpr std::string_view kColumns = "{:24}{:>10}{:>10}{:>10}{:>17}  {}\n";

std::string cellOf(const Series& series) {
  const std::optional<Reading> lowest = series.lowest();
  return lowest ? figure(lowest->value) : "-";
}

std::string timesOf(std::optional<double> factor) { return factor ? figure(*factor) + "x" : ""; }

std::string failuresOf(const Comparison& comparison) {
  std::string failures;
  for (const auto& [name, series] :
       {std::pair("stock", &comparison.stock), std::pair("hipshot", &comparison.hipshot),
        std::pair("floor", &comparison.floor)}) {
    if (series->failure.empty()) continue;
    failures += fmt::format("{}{}: {}", failures.empty() ? "" : "; ", name, series->failure);
  }
  return failures;
}

std::string formatRow(const Comparison& comparison) {
  std::string name = fmt::format("  {}", comparison.row->name);
  if (comparison.row->row == Row::Memory) name += " (bytes/node)";
  if (comparison.includesWait) name += " + wait";
  const auto spread = comparison.spread();
  std::string text =
      fmt::format(kColumns, name, cellOf(comparison.stock), cellOf(comparison.hipshot),
                  timesOf(comparison.ratio()),
                  spread ? fmt::format("{}-{}", figure(spread->first), figure(spread->second)) : "",
                  failuresOf(comparison));
  if (comparison.row->row != Row::Launch) return text;

  text += fmt::format("{:24}{:>20}\n", "    floor", cellOf(comparison.floor));
  const auto counts = [](const Series& series) {
    const Reading reading = series.lowest().value_or(Reading{});
    return reading.packets > 0 ? fmt::format("{}/{}", reading.packets, reading.barriers) : "-";
  };
  return text + fmt::format("{:20}{:>14} {:>9}\n", "    packets/barriers", counts(comparison.stock),
                            counts(comparison.hipshot));
}

std::string_view familyOf(const Comparison& comparison) {
  return std::string_view(comparison.shape).substr(0, comparison.shape.find(':'));
}

// Compares each result with that of the same row on the smallest graph of its family that is large
// enough for fixed costs not to matter.
std::string formatGrowth(std::span<const Comparison> comparisons) {
  constexpr size_t kLeastNodes = 1000;
  std::string text;
  for (const Comparison& large : comparisons) {
    const Comparison* small = &large;
    for (const Comparison& other : comparisons) {
      if (other.row == large.row && familyOf(other) == familyOf(large) &&
          other.includesWait == large.includesWait && other.nodes >= kLeastNodes &&
          other.nodes < small->nodes) {
        small = &other;
      }
    }
    const std::optional<Reading> from = small->hipshot.lowest();
    const std::optional<Reading> to = large.hipshot.lowest();
    if (small == &large || !from || !to) continue;
    const bool perNode = large.row->row != Row::EditAlone && large.row->row != Row::Memory;
    const double sizes =
        perNode ? static_cast<double>(large.nodes) / static_cast<double>(small->nodes) : 1;
    text += fmt::format("  {:22}{:>10}  {} against {}\n", large.row->name,
                        timesOf(to->value / from->value / sizes), large.shape, small->shape);
  }
  if (text.empty()) return text;
  return "\nGrowth of hipshot's cost per node (for edit-alone, per edit); 1x is flat\n" + text;
}

}  // namespace

std::string figure(double value) {
  if (value >= 99.95 || value == static_cast<int>(value)) return fmt::format("{:.0f}", value);
  return fmt::format("{:#.3g}", value);
}

std::string formatMethod(const Method& method) {
  return fmt::format(
      "Stock is HIP {}{}. Host microseconds{}.\n"
      "Lowest median of {} interleaved rounds; the spread is that of the ratio within a round.\n",
      method.stockVersion, method.pm4 ? ", and hipshot has HIPSHOT_PUBLISH=pm4" : "",
      method.emulated ? ", on an emulated GPU that skips shader code" : "", method.rounds);
}

std::string formatTable(std::span<const Comparison> comparisons) {
  const Comparison& first = comparisons.front();
  std::string title = first.shape.empty() ? "without a graph" : first.shape;
  if (first.nodes > 0 && familyOf(first) == first.shape) title += fmt::format(":{}", first.nodes);
  std::string text = '\n' + fmt::format(kColumns, title, "stock", "hipshot", "ratio", "spread", "");
  for (const Comparison& comparison : comparisons) text += formatRow(comparison);
  return text;
}

std::string formatSummary(std::span<const Comparison> comparisons) {
  std::string behind;
  for (const Comparison& comparison : comparisons) {
    if (comparison.ratio().value_or(1) >= 1) continue;
    behind += fmt::format("  {:22}{:>10}  {}\n", comparison.row->name, timesOf(comparison.ratio()),
                          comparison.shape);
  }
  if (!behind.empty()) behind = "\nRows in which stock does better\n" + behind;
  return formatGrowth(comparisons) + behind;
}

}  // namespace hipshot::perf
