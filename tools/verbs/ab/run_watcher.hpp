#pragma once

#include <fstream>

#include "tally_file.hpp"

namespace hipshot::tools::ab {

// Follows one run from its start: it reads the figures, ends the warm-up and closes the window.
class RunWatcher final : public Watcher {
 public:
  // `copy` takes the run's standard output. Throws std::invalid_argument for a bad pattern.
  RunWatcher(const Settings& settings, const TallyFile& tallies, const std::filesystem::path& copy);

  // Whether the settings give it anything to do while the program runs.
  static bool isNeededFor(const Settings& settings) {
    return !settings.figure.empty() || settings.warmUp.isAny() || settings.windowSeconds != 0;
  }

  bool needsPromptOutput() const override;
  void hear(int stream, std::string_view bytes) override;
  bool hasSeenEnough() const override;

  // Once the run has ended, these give its figures, and the time since its warm-up if that is over.
  // takeFigures() throws std::invalid_argument if a line left the figure in doubt.
  std::vector<Figure> takeFigures();
  std::optional<Seconds> timeSinceWarmUp() const;

 private:
  struct Stream {
    std::string line;  // so far
    std::optional<FigureReader> reader;
  };

  void finishLine(Stream& stream, size_t length);
  void startClockIfDue();

  const Settings& settings_;
  const TallyFile& tallies_;
  std::ofstream copy_;
  std::array<Stream, 2> streams_;  // standard output and error
  std::optional<Pattern> awaited_;
  unsigned figuresToSkip_;
  uint64_t from_ = UINT64_MAX;  // the end of the warm-up, by nanosecondsNow()
  uint64_t until_ = UINT64_MAX;
  std::vector<Figure> figures_;
  std::exception_ptr doubt_;
};

}  // namespace hipshot::tools::ab
