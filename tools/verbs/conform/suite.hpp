// One Catch2 binary: its cases, and the verdict on running one of them.

#pragma once

#include <array>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "launcher/process.hpp"

namespace hipshot::tools::conform {

enum class Verdict { Passed, Failed, Crashed, TimedOut, Skipped };

inline constexpr std::array kVerdicts = {Verdict::Passed, Verdict::Failed, Verdict::Crashed,
                                         Verdict::TimedOut, Verdict::Skipped};

constexpr std::string_view nameOf(Verdict verdict) {
  constexpr std::array kNames = {"passed", "failed", "crashed", "timed out", "skipped"};
  return kNames.at(static_cast<size_t>(verdict));
}

constexpr bool isFailure(Verdict verdict) {
  return verdict != Verdict::Passed && verdict != Verdict::Skipped;
}

struct Outcome {
  Verdict verdict = Verdict::Passed;
  std::string reason;              // one line, unless it passed
  bool onlyCheckedStatus = false;  // a pass of hip-tests with no assertion counted
  Seconds elapsed{};
  std::string output;  // kept for failures only
};

class Suite {
 public:
  // Asks the binary for its cases. Throws std::invalid_argument if it does not answer as Catch2.
  Suite(const std::string& path, const Environment& environment);

  const std::string& name() const { return name_; }  // as the user gave it
  const std::vector<std::string>& cases() const { return cases_; }

  // Runs in the binary's folder, where AMD's cases look for their code objects. Thread-safe.
  Outcome run(const std::string& testCase, const Environment& environment, Seconds limit) const;

 private:
  Command command(std::vector<std::string> arguments, const Environment& environment) const;
  Outcome judgeCleanEnd(const Completion& completion, Command again) const;

  std::string name_;
  std::filesystem::path path_;
  std::vector<std::string> cases_;
  // hip-tests' checks of HIP calls reach Catch2 only when they fail, so there a case can do all its
  // work without one assertion being counted.
  bool isHipTests_ = false;
};

}  // namespace hipshot::tools::conform
