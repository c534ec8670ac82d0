#include "conform.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <fstream>
#include <future>
#include <mutex>
#include <stdexcept>

#include "injected/feature_watch.hpp"
#include "launcher/preparation.hpp"
#include "launcher/text.hpp"
#include "report.hpp"
#include "suite.hpp"

namespace hipshot::tools::conform {
namespace {

namespace fs = std::filesystem;

// Readable, and distinct for distinct texts.
std::string asFileName(const std::string& text) {
  constexpr size_t kMaxLength = 150;
  std::string name = text.substr(0, kMaxLength);
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  if (name == text) return name;
  return fmt::format("{}-{:08x}", name, static_cast<std::uint32_t>(std::hash<std::string>{}(text)));
}

class Runner {
 public:
  explicit Runner(const Settings& settings) : settings_(settings) {
    const std::array watch = {installedLibrary(kFeatureWatchLibrary)};
    for (const Runtime runtime : settings.runtimes) {
      environments_.push_back(prepareRuntime(runtime, settings.emulation, watch));
    }
    Names available;
    for (const std::string& binary : settings.binaries) {
      const Suite& suite = suites_.emplace_back(binary, environments_.front());
      available.insert(suite.cases().begin(), suite.cases().end());
    }
    const Names chosen = select(settings.selection, available);
    for (const Suite& suite : suites_) {
      for (const std::string& name : suite.cases()) {
        if (!chosen.contains(name)) continue;
        results_.push_back({&suite, name, std::vector<Outcome>(environments_.size())});
      }
    }
  }

  const std::vector<CaseResult>& runAll() {
    std::vector<std::future<void>> workers(std::min<size_t>(settings_.jobs, total()));
    for (auto& worker : workers) worker = std::async(std::launch::async, [this] { work(); });
    for (auto& worker : workers) worker.get();
    return results_;
  }

 private:
  size_t total() const { return results_.size() * environments_.size(); }

  // The runtimes of one case run in turn, since cases write files of fixed names.
  void work() try {
    for (size_t index = 0; (index = next_++) < results_.size();) {
      CaseResult& result = results_[index];
      for (size_t column = 0; column < environments_.size(); ++column) {
        result.outcomes[column] = result.suite->run(result.name, environments_[column],
                                                    Seconds(settings_.timeoutSeconds));
        record(result, column);
      }
    }
  } catch (...) {
    next_ = results_.size();
    throw;
  }

  void record(const CaseResult& result, size_t column) {
    const Outcome& outcome = result.outcomes[column];
    const std::string_view runtime = nameOf(settings_.runtimes[column]);
    // Binaries of one file name may come from different folders.
    std::string binary = fs::path(result.suite->name()).filename();
    const auto namesakes = std::ranges::count_if(
        suites_, [&](const Suite& suite) { return fs::path(suite.name()).filename() == binary; });
    if (namesakes > 1) binary = asFileName(result.suite->name());
    const fs::path log =
        fs::path(settings_.logFolder) / runtime / binary / (asFileName(result.name) + ".log");

    const std::scoped_lock lock(progressMutex_);
    if (isFailure(outcome.verdict)) {
      fs::create_directories(log.parent_path());
      writeFile(log, fmt::format("{} {} on {}: {}\n\n{}", result.name, nameOf(outcome.verdict),
                                 runtime, outcome.reason, outcome.output));
    } else {
      std::error_code none;
      fs::remove(log, none);  // an earlier run's failure
    }
    fmt::print(stderr, "[{:{}}/{}] {:7} {:9} {:6.1f} s  {}\n", ++finished_,
               fmt::formatted_size("{}", total()), total(), runtime, nameOf(outcome.verdict),
               outcome.elapsed.count(), result.name);
  }

  const Settings& settings_;
  std::vector<Environment> environments_;  // one for each runtime
  std::vector<Suite> suites_;              // results point into it
  std::vector<CaseResult> results_;        // each belongs to the worker that drew its index
  std::atomic<size_t> next_ = 0;
  std::mutex progressMutex_;
  size_t finished_ = 0;
};

}  // namespace

bool run(const Settings& settings) {
  Runner runner(settings);
  // Find out now, not after the run; an earlier report stays whole until there is a new one.
  if (!settings.junitFile.empty() && !std::ofstream(settings.junitFile, std::ios::app)) {
    throw std::invalid_argument(fmt::format("cannot write '{}'", settings.junitFile));
  }
  std::error_code error;
  const bool madeLogFolder = fs::create_directories(settings.logFolder, error);
  if (error) {
    throw std::invalid_argument(
        fmt::format("cannot make the folder '{}': {}", settings.logFolder, error.message()));
  }

  const std::vector<CaseResult>& results = runner.runAll();
  fmt::print("\n{}", formatTables(settings.runtimes, results));
  if (!settings.junitFile.empty()) {
    writeFile(settings.junitFile, formatJunit(settings.runtimes, results));
  }

  bool anyFailed = false;
  bool hipshotFailed = false;
  for (const CaseResult& result : results) {
    for (size_t column = 0; column < settings.runtimes.size(); ++column) {
      if (!isFailure(result.outcomes[column].verdict)) continue;
      anyFailed = true;
      hipshotFailed |= settings.runtimes[column] == Runtime::Hipshot;
    }
  }
  if (anyFailed) {
    fmt::print("The output of each failure is in {}\n", settings.logFolder);
  } else if (madeLogFolder) {
    fs::remove(settings.logFolder, error);
  }
  return !hipshotFailed;
}

}  // namespace hipshot::tools::conform
