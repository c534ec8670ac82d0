#include "probes.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "launcher/text.hpp"

namespace hipshot::tools {

std::vector<Probe> probesOf(Way way) {
  std::vector<Probe> probes = {{"edits", "edits"},
                               {"chains", "chain"},
                               {"branches", "branches"},
                               {"new inputs", "visibility"},
                               {"loops", "loops"}};
  for (Probe& probe : probes) {
    probe.title = fmt::format("{} publication of {}", nameOf(way), probe.title);
    probe.settings[publication::kWayVariable] = nameOf(way);
  }
  return probes;
}

Completion Prober::attempt(Runtime runtime, const Probe& probe) const {
  Command command =
      probeCommand(runtime, emulation_,
                   {probe.check, gpu_.ordinal, fmt::format("{}", share_.count())}, probe.settings);
  command.timeLimit += share_;
  command.maxOutputBytes = 2048;
  return runChild(command);
}

bool Prober::passes(const Probe& probe, std::string_view failure) const {
  // The title is out before a probe can take the machine down.
  fmt::print("  {:34}", probe.title);
  std::fflush(stdout);
  const Completion outcome = attempt(Runtime::Hipshot, probe);
  std::vector<std::string_view> lines = linesOf(outcome.output);
  if (outcome.succeeded() && !lines.empty()) {
    fmt::print("{}\n", lines.back());
    lines.pop_back();
  } else {
    fmt::print("{}, {}\n", failure, outcome.describe());
  }
  for (const std::string_view line : lines) fmt::print("      {}\n", line);
  return outcome.succeeded();
}

bool Prober::passes(Way way) const {
  if (way == Way::Pm4 && !gpu_.mayTakePm4) {
    fmt::print("  {:34}not tried: it is for gfx10.3, gfx11 and gfx11.5\n", "pm4 publication");
    return false;
  }
  return std::ranges::all_of(
      probesOf(way), [this](const Probe& probe) { return passes(probe, "does not work here"); });
}

bool hasConsentToRisk(bool isGiven) {
  constexpr const char* kWarning =
      "\nWarning: the next trials could hang the GPU. Its driver then resets it, which ends\n"
      "every job on it, and the desktop if it has one.\n";
  if (isGiven || isatty(STDIN_FILENO) == 0) {
    fmt::print("{}{}\n", kWarning, isGiven ? "" : "They are left out. Give --yes to run them.\n");
    return isGiven;
  }
  std::fflush(stdout);
  dprintf(STDIN_FILENO, "%sRun them? [y/N] ", kWarning);  // The output may be going to a file.
  std::string answer;
  std::getline(std::cin, answer);
  fmt::print("\n");
  return trimmed(answer).find_first_of("yY") == 0;
}

}  // namespace hipshot::tools
