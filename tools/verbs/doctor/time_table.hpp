// The doctor's table of the GPU's own times.

#pragma once

#include <fmt/format.h>

#include <optional>

#include "probe/workloads.hpp"
#include "verbs/probes.hpp"

namespace hipshot::tools::doctor {

// The emulator's times say nothing about a GPU's, so its table tells only what ran.
inline std::string timeTable(const std::optional<Completion>& stock, const Completion& hipshot,
                             bool isEmulated) {
  const auto cell = [isEmulated](const Completion& run, std::string_view title) -> std::string {
    const std::optional<double> time = microsecondsIn(run, title);
    if (!time) return "-";
    return isEmulated ? "ran" : fmt::format("{:.1f}", *time);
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
