#include "ab.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <iterator>

#include "base/printable.hpp"
#include "injected/call_timer.hpp"
#include "launcher/preparation.hpp"
#include "launcher/text.hpp"
#include "report.hpp"
#include "run_watcher.hpp"

namespace hipshot::tools::ab {
namespace {

namespace fs = std::filesystem;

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
  std::string failure;  // such as "exit status 3"; empty if it has succeeded
  ScratchFile output;
  Run run;

  std::string outcome() const {
    return fmt::format("{} gave {}", name, failure.empty() ? completion.describe() : failure);
  }

  bool failsLike(const Attempt& other) const {
    return !failure.empty() && !other.failure.empty() && completion.kind == other.completion.kind &&
           completion.code == other.completion.code;
  }

  void showErrors() const {
    if (failure.empty() || completion.output.empty()) return;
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

  // A failure of stock costs only its own run. Any other surprise ends the comparison, since the
  // times of a hipshot that fails or disagrees mean nothing.
  Comparison compare() && {
    for (unsigned round = 0; round < settings_.warmUpRuns + settings_.runs; ++round) {
      std::array attempts = {attempt(round, 0), attempt(round, 1)};
      const auto& [stock, hipshot] = attempts;
      stock.showErrors();
      hipshot.showErrors();
      if (round == 0 && hipshot.failsLike(stock)) {
        return {.verdict = Verdict::AllFail,
                .finding = fmt::format("The program fails on both runtimes: {}.", stock.failure)};
      }
      if (!hipshot.failure.empty()) {
        return disagreement(fmt::format("{}, and {}", stock.outcome(), hipshot.outcome()));
      }
      if (!stock.failure.empty()) comparison_.failuresOfStock.push_back(stock.outcome());
      for (size_t side = 0; side < attempts.size(); ++side) {
        Attempt& next = attempts[side];
        if (!next.failure.empty()) continue;
        if (round >= settings_.warmUpRuns) comparison_.runs[side].push_back(std::move(next.run));
        if (!first_) {
          first_ = std::move(next);
        } else if (const auto line = firstDifference(first_->output.path(), next.output.path())) {
          return disagreement(fmt::format("the output of {} and of {} differs in line {}",
                                          first_->name, next.name, *line));
        }
      }
    }
    conclude();
    return std::move(comparison_);
  }

 private:
  Comparison disagreement(const std::string& detail) {
    return {.failuresOfStock = std::move(comparison_.failuresOfStock),
            .verdict = Verdict::Disagree,
            .finding = fmt::format("The runs disagree: {}.", detail)};
  }

  void conclude() {
    const bool hasFailures = !comparison_.failuresOfStock.empty();
    std::string& finding = comparison_.finding;
    if (hasFailures) comparison_.verdict = Verdict::Disagree;
    for (const std::string& failure : comparison_.failuresOfStock) {
      finding += fmt::format("Left out: {}.\n", failure);
    }
    finding += hasFailures ? "Every other run succeeded" : "Every run succeeded";
    finding += settings_.comparesOutput ? ", with the same output."
               : RunWatcher::isNeededFor(settings_)
                   ? "."
                   : "; --same-output would compare their output too.";
  }

  Attempt attempt(unsigned round, size_t side) const {
    const bool isWarmUp = round < settings_.warmUpRuns;
    const unsigned number = round + 1 - (isWarmUp ? 0 : settings_.warmUpRuns);
    const std::string_view kind = isWarmUp ? "warm-up " : "";
    Attempt result{fmt::format("{}run {} on {}", kind, number, nameOf(kRuntimes[side]))};
    const TallyFile tallies;
    const fs::path output = settings_.comparesOutput ? result.output.path() : "/dev/null";
    RunWatcher watcher(settings_, tallies, output);
    Command command{.arguments = settings_.program,
                    .environment = environments_[side],
                    .timeLimit = Seconds(settings_.timeoutSeconds),
                    .maxOutputBytes = 4096,
                    .outputFile = output,
                    .watcher = RunWatcher::isNeededFor(settings_) ? &watcher : nullptr};
    command.environment[kTalliesVariable] = tallies.path();

    fmt::print(stderr, "{}{}/{} {}: ", kind, number,
               isWarmUp ? settings_.warmUpRuns : settings_.runs, nameOf(kRuntimes[side]));
    try {
      result.completion = runChild(command);
      result.run.figures = watcher.takeFigures();
    } catch (...) {
      fmt::print(stderr, "\n");
      throw;
    }
    const std::optional<Seconds> measured = watcher.timeSinceWarmUp();
    result.run.wallTime = measured.value_or(Seconds());
    tallies.readInto(result.run);
    if (!result.completion.succeeded() && result.completion.kind != Completion::Kind::Stopped) {
      result.failure = result.completion.describe();
    } else if (!measured) {
      result.failure = "an end within the warm-up";
    } else if (!settings_.figure.empty() && result.run.figures.empty()) {
      result.failure = fmt::format("no number for '{}'", printable(settings_.figure));
    }
    fmt::print(stderr, "{}{}",
               result.failure.empty() ? formatTime(result.completion.elapsed) : "failed",
               side == 0 ? "\t" : "\n");
    return result;
  }

  const Settings& settings_;
  std::array<Environment, kRuntimes.size()> environments_;
  std::optional<Attempt> first_;  // that succeeded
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
