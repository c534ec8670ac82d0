#include "ab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "injected/call_timer.hpp"
#include "launcher/preparation.hpp"
#include "launcher/scratch_file.hpp"
#include "launcher/text.hpp"
#include "report.hpp"

namespace hipshot::tools::ab {
namespace {

namespace fs = std::filesystem;

std::map<std::string, Calls> readCalls(const fs::path& file) {
  Tallies tallies{};
  std::ifstream(file, std::ios::binary)
      .read(reinterpret_cast<char*>(tallies.data()), sizeof tallies);
  std::map<std::string, Calls> calls;
  for (size_t index = 0; index < tallies.size(); ++index) {
    if (tallies[index].calls == 0) continue;
    Calls& function = calls[withoutSignature(kTimedCalls[index])];
    function.count += tallies[index].calls;
    function.time += std::chrono::nanoseconds(tallies[index].nanoseconds);
  }
  return calls;
}

// The number of the first line that differs.
std::optional<size_t> firstDifference(const fs::path& one, const fs::path& other) {
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream first(one, std::ios::binary);
  std::ifstream second(other, std::ios::binary);
  Bytes left(first);
  Bytes right(second);
  size_t line = 1;
  for (; left != Bytes() && right != Bytes() && *left == *right; ++left, ++right) {
    if (*left == '\n') ++line;
  }
  return left == Bytes() && right == Bytes() ? std::nullopt : std::optional(line);
}

struct Attempt {
  std::string name;  // such as "run 2 on stock"
  Completion completion;
  ScratchFile output;

  bool endsLike(const Attempt& other) const {
    return completion.kind == other.completion.kind && completion.code == other.completion.code;
  }

  void showErrors() const {
    if (completion.succeeded() || completion.output.empty()) return;
    fmt::print(stderr, "Standard error of {}:\n{}\n", name, trimmed(completion.output));
  }
};

class Comparer {
 public:
  explicit Comparer(const Settings& settings) : settings_(settings) {
    const std::array timer = {installedLibrary(kCallTimerLibrary)};
    for (size_t side = 0; side < kRuntimes.size(); ++side) {
      environments_[side] = prepareRuntime(kRuntimes[side], settings.emulation, timer);
    }
  }

  // Every run is held against the first, and the first surprise ends the comparison.
  Comparison compare() && {
    const Attempt first = attempt(0);
    for (unsigned turn = 1; turn < settings_.runs * kRuntimes.size(); ++turn) {
      const Attempt next = attempt(turn);
      if (!judge(first, next)) {
        first.showErrors();
        next.showErrors();
        return std::move(comparison_);
      }
    }
    comparison_.finding =
        settings_.comparesOutput
            ? "Every run succeeded, with the same output."
            : "Every run succeeded; --same-output would compare their output too.";
    return std::move(comparison_);
  }

 private:
  Attempt attempt(unsigned turn) {
    const size_t side = turn % kRuntimes.size();
    const size_t round = turn / kRuntimes.size() + 1;
    const ScratchFile tallies;
    fs::resize_file(tallies.path(), sizeof(Tallies));
    Attempt result{fmt::format("run {} on {}", round, nameOf(kRuntimes[side]))};
    Command command{.arguments = settings_.program,
                    .environment = environments_[side],
                    .timeLimit = Seconds(settings_.timeoutSeconds),
                    .maxOutputBytes = 4096,
                    .outputFile = settings_.comparesOutput ? result.output.path() : "/dev/null"};
    command.environment[kTalliesVariable] = tallies.path();

    fmt::print(stderr, "{}/{} {}: ", round, settings_.runs, nameOf(kRuntimes[side]));
    try {
      result.completion = runChild(command);
    } catch (...) {
      fmt::print(stderr, "\n");
      throw;
    }
    fmt::print(stderr, "{}{}", formatTime(result.completion.elapsed), side == 0 ? "\t" : "\n");
    comparison_.runs[side].push_back({result.completion.elapsed, readCalls(tallies.path())});
    return result;
  }

  // Returns whether to go on.
  bool judge(const Attempt& first, const Attempt& next) {
    const auto conclude = [this](Verdict verdict, std::string finding) {
      if (comparison_.runs[0].size() > comparison_.runs[1].size()) fmt::print(stderr, "\n");
      comparison_.verdict = verdict;
      comparison_.finding = std::move(finding);
      return false;
    };
    if (!next.endsLike(first)) {
      return conclude(
          Verdict::Disagree,
          fmt::format("The runs disagree: {} gave {}, and {} gave {}.", first.name,
                      first.completion.describe(), next.name, next.completion.describe()));
    }
    if (!first.completion.succeeded()) {
      return conclude(Verdict::AllFail, fmt::format("The program fails on both runtimes: {}.",
                                                    first.completion.describe()));
    }
    if (const auto line = firstDifference(first.output.path(), next.output.path())) {
      return conclude(
          Verdict::Disagree,
          fmt::format("The runs disagree: the output of {} and of {} differs in line {}.",
                      first.name, next.name, *line));
    }
    return true;
  }

  const Settings& settings_;
  std::array<Environment, kRuntimes.size()> environments_;
  Comparison comparison_;
};

}  // namespace

Verdict run(const Settings& settings) {
  const Comparison comparison = Comparer(settings).compare();
  fmt::print(stderr, "\n");
  fmt::print("{}", (settings.printsJson ? formatJson : formatTable)(settings, comparison));
  return comparison.verdict;
}

}  // namespace hipshot::tools::ab
