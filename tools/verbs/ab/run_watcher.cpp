#include "run_watcher.hpp"

#include <unistd.h>

#include <utility>

#include "injected/call_timer.hpp"

namespace hipshot::tools::ab {
namespace {

// A regular expression takes stack in proportion to its line, so a longer one is read in pieces.
constexpr size_t kMostLineBytes = 4096;

// Drops a terminal's control sequences, such as those of colours.
std::string withoutControls(std::string_view line) {
  constexpr std::string_view kStart = "\x1b[";
  std::string text;
  for (size_t at = 0; (at = line.find(kStart)) != std::string_view::npos;) {
    text += line.substr(0, at);
    const size_t last = line.find_first_not_of("0123456789;:?", at + kStart.size());
    line.remove_prefix(last != std::string_view::npos ? last + 1 : line.size());
  }
  return text += line;
}

}  // namespace

RunWatcher::RunWatcher(const Settings& settings, const TallyFile& tallies,
                       const std::filesystem::path& copy)
    : settings_(settings),
      tallies_(tallies),
      copy_(copy, std::ios::binary),
      figuresToSkip_(settings.warmUp.figures) {
  if (!settings.warmUp.until.empty())
    awaited_.emplace(settings.warmUp.until, settings.takesExpressions);
  if (!settings.figure.empty()) {
    for (Stream& stream : streams_)
      stream.reader.emplace(Pattern(settings.figure, settings.takesExpressions));
  }
  startClockIfDue();
}

bool RunWatcher::needsPromptOutput() const {
  const bool readsOutput = !settings_.figure.empty() || !settings_.warmUp.until.empty();
  return readsOutput && (settings_.warmUp.isAny() || settings_.windowSeconds != 0);
}

void RunWatcher::hear(int stream, std::string_view bytes) {
  if (stream == STDOUT_FILENO) copy_ << bytes << std::flush;
  Stream& heard = streams_[stream == STDOUT_FILENO ? 0 : 1];
  for (const char byte : bytes) {
    // A progress bar ends its lines with a carriage return.
    if (byte == '\n' || byte == '\r') {
      finishLine(heard, heard.line.size());
      continue;
    }
    heard.line += byte;
    if (heard.line.size() == kMostLineBytes) {
      const size_t gap = heard.line.rfind(", ");
      finishLine(heard, gap != std::string::npos ? gap + 1 : kMostLineBytes);
    }
  }
}

void RunWatcher::finishLine(Stream& stream, size_t length) {
  const std::string line = withoutControls(std::string_view(stream.line).substr(0, length));
  stream.line.erase(0, length);
  try {
    for (Figure& figure : stream.reader ? stream.reader->read(line) : std::vector<Figure>()) {
      if (nanosecondsNow() >= from_) {
        figures_.push_back(std::move(figure));
      } else if (!awaited_ && figuresToSkip_ != 0) {
        --figuresToSkip_;
        startClockIfDue();
      }
    }
  } catch (const std::invalid_argument&) {
    if (!doubt_) doubt_ = std::current_exception();
  }
  if (awaited_ && awaited_->find(line)) {
    awaited_.reset();
    startClockIfDue();
  }
}

void RunWatcher::startClockIfDue() {
  if (awaited_ || figuresToSkip_ != 0) return;
  from_ = nanosecondsNow() + nanosecondsIn(settings_.warmUp.seconds);
  if (settings_.windowSeconds != 0) until_ = from_ + nanosecondsIn(settings_.windowSeconds);
  tallies_.countBetween(from_, until_);
}

bool RunWatcher::hasSeenEnough() const { return doubt_ || nanosecondsNow() >= until_; }

std::vector<Figure> RunWatcher::takeFigures() {
  for (Stream& stream : streams_) finishLine(stream, stream.line.size());
  if (doubt_) std::rethrow_exception(doubt_);
  return std::move(figures_);
}

std::optional<Seconds> RunWatcher::timeSinceWarmUp() const {
  const uint64_t end = std::min(nanosecondsNow(), until_);
  if (end < from_) return std::nullopt;
  return std::chrono::nanoseconds(end - from_);
}

}  // namespace hipshot::tools::ab
