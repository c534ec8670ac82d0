// The doctor's table of the GPU's own times.

#pragma once

#include <fmt/format.h>

#include <optional>

#include "launcher/process.hpp"
#include "launcher/text.hpp"
#include "probe/workloads.hpp"

namespace hipshot::tools::doctor {

// From what probe::timeWorkloads() has printed on each runtime, also if it then failed. The
// emulator's times say nothing about a GPU's, so its table tells only what ran.
inline std::string timeTable(const std::optional<Completion>& stock, const Completion& hipshot,
                             bool isEmulated) {
  const auto cell = [isEmulated](const Completion& run, std::string_view title) {
    for (const std::string_view line : linesOf(run.output)) {
      if (line.starts_with(fmt::format("{}=", title))) {
        return isEmulated ? "ran" : line.substr(title.size() + 1);
      }
    }
    return std::string_view("-");
  };
  const auto row = [](std::string_view title, std::string_view first, std::string_view second) {
    return fmt::format("  {:34}{:>10}{:>10}\n", title, first, second);
  };
  std::string table = row(isEmulated ? "" : "microseconds for each round", "stock", "hipshot");
  for (const probe::Workload& workload : probe::kWorkloads) {
    table += row(workload.title, stock ? cell(*stock, workload.title) : "-",
                 cell(hipshot, workload.title));
  }
  if (stock && !stock->succeeded()) table += fmt::format("  On stock: {}.\n", stock->describe());
  if (!hipshot.succeeded()) table += fmt::format("  FAILED on hipshot: {}.\n", hipshot.describe());
  if (isEmulated) table += "  No times are shown, since the emulator's are not a GPU's.\n";
  return table;
}

}  // namespace hipshot::tools::doctor
