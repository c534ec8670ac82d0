#include "base/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <pthread.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <ctime>
#include <mutex>
#include <string>
#include <system_error>
#include <unordered_set>

#include "base/settings.hpp"
#include "base/utility.hpp"

namespace hipshot {
namespace {

struct Reported {
  static constexpr size_t kMost = 100;

  // A forked child's first call reports a mistake, and must not find the mutex held.
  Reported() {
    const auto unlock = [] { immortal<Reported>().mutex.unlock(); };
    pthread_atfork([] { immortal<Reported>().mutex.lock(); }, unlock, unlock);
  }

  std::mutex mutex;
  std::unordered_set<std::string> gists;
};

// The message without its words that start with a digit. Names such as gfx90a stay.
std::string gistOf(std::string_view message) {
  std::string gist;
  bool inWord = false;
  bool inNumber = false;
  for (const unsigned char character : message) {
    const bool continuesWord = std::isalnum(character) != 0 || character == '_';
    inNumber = continuesWord && (inWord ? inNumber : std::isdigit(character) != 0);
    inWord = continuesWord;
    if (!inNumber) gist += static_cast<char>(character);
  }
  return gist;
}

std::FILE* openLogFile() {
  std::string path(setting("HIPSHOT_LOG_FILE"));
  if (path.empty()) return stderr;
  if (path.find("%p") == path.npos) path += ".%p";
  for (size_t mark = 0; (mark = path.find("%p")) != path.npos;) {
    path.replace(mark, 2, std::to_string(getpid()));
  }
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr) {
    report(fmt::format("cannot open HIPSHOT_LOG_FILE {}: {}; the log goes here", path,
                       std::generic_category().message(errno)));
    return stderr;
  }
  std::setvbuf(file, nullptr, _IONBF, 0);  // A crash then loses no line.
  return file;
}

// A forked child opens one of its own.
std::FILE* logFile() {
  static constinit std::mutex mutex;
  static constinit std::FILE* file = nullptr;
  [[maybe_unused]] static const int isWatched =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); },
                     [] {
                       file = nullptr;
                       mutex.unlock();
                     });
  const std::scoped_lock lock(mutex);
  return file != nullptr ? file : file = openLogFile();
}

}  // namespace

LogLevel logLevel() {
  static const LogLevel level = logCeiling = static_cast<LogLevel>(
      chosenSetting("HIPSHOT_LOG", {"off", "mistakes", "errors", "calls", "packets"})
          .value_or(static_cast<size_t>(setting("HIPSHOT_LOG_FILE").empty() ? LogLevel::Mistakes
                                                                            : LogLevel::Calls)));
  return level;
}

void logLine(std::string_view message) {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  tm local{};
  localtime_r(&now.tv_sec, &local);
  report(fmt::format("[{:02}:{:02}:{:02}.{:06} {}/{}] {}", local.tm_hour, local.tm_min,
                     local.tm_sec, now.tv_nsec / 1000, getpid(), threadId(), message),
         logFile());
}

void reportOnce(std::string_view message) {
  std::FILE* file = logFile();  // A fork takes both locks, so neither is held under the other.
  auto& reported = immortal<Reported>();
  const std::scoped_lock lock(reported.mutex);
  if (reported.gists.size() > Reported::kMost || !reported.gists.insert(gistOf(message)).second) {
    return;
  }
  report(reported.gists.size() > Reported::kMost
             ? "further mistakes are not shown; HIPSHOT_LOG=errors shows all"
             : message,
         file);
}

void logError(std::string_view message) { report(message, logFile()); }

}  // namespace hipshot
