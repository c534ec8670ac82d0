#include "base/log.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <pthread.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <mutex>
#include <string>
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

}  // namespace

LogLevel logLevel() {
  static const LogLevel level = logCeiling = static_cast<LogLevel>(
      chosenSetting("HIPSHOT_LOG", {"off", "mistakes", "errors", "calls", "packets"})
          .value_or(static_cast<size_t>(LogLevel::Mistakes)));
  return level;
}

void trace(std::string_view message) { report(fmt::format("[{}] {}", threadId(), message)); }

void reportOnce(std::string_view message) {
  auto& reported = immortal<Reported>();
  const std::scoped_lock lock(reported.mutex);
  if (reported.gists.size() > Reported::kMost || !reported.gists.insert(gistOf(message)).second) {
    return;
  }
  report(reported.gists.size() > Reported::kMost
             ? "further mistakes are not shown; HIPSHOT_LOG=errors shows all"
             : message);
}

}  // namespace hipshot
