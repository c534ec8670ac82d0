// The trials that `hipshot doctor` and `hipshot tune` share. Each runs in a child process, with its
// own environment and a time limit, so that one which crashes or hangs ends nothing else.

#pragma once

#include "launcher/probing.hpp"
#include "publication/way.hpp"

namespace hipshot::tools {

using publication::Way;

struct Probe {
  std::string title;
  const char* check;  // one of probe/checks.hpp
  Environment settings;
};

// Those that a way to publish must pass.
std::vector<Probe> probesOf(Way way);

// Runs probes on one GPU.
class Prober {
 public:
  // Each probe repeats its check for `share`.
  Prober(const Emulation& emulation, const Gpu& gpu, Seconds share)
      : emulation_(emulation), gpu_(gpu), share_(share) {}

  Completion attempt(Runtime runtime, const Probe& probe) const;

  // Runs it on hipshot, and prints its line. `failure` is the word for one that does not pass.
  bool passes(const Probe& probe, std::string_view failure) const;

  // Whether the GPU has that way, and it passes all of its probes. Their first failure ends them.
  bool passes(Way way) const;

 private:
  const Emulation& emulation_;
  const Gpu& gpu_;
  Seconds share_;
};

// Warns that the ways which are not the default could reset the GPU, and asks whether to try them,
// unless `isGiven`. Without a terminal the answer is no.
bool hasConsentToRisk(bool isGiven);

// From what probe::timeWorkloads() has printed, also if it then failed.
inline std::optional<double> microsecondsIn(const Completion& run, std::string_view title) {
  const std::string start = '\n' + std::string(title) + '=';
  const size_t at = ('\n' + run.output).find(start);
  if (at == std::string::npos) return std::nullopt;
  return std::strtod(run.output.c_str() + at + start.size() - 1, nullptr);
}

}  // namespace hipshot::tools
