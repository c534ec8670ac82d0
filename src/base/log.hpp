#pragma once

#include <atomic>
#include <string_view>

#include "base/report.hpp"

namespace hipshot {

// HIPSHOT_LOG. Each level prints what those before it print.
enum class LogLevel { Off, Mistakes, Errors, Calls, Packets };
[[gnu::cold]] LogLevel logLevel();

// The highest level until the setting has been read, and then the setting.
[[gnu::visibility("hidden")]] inline constinit std::atomic<LogLevel> logCeiling = LogLevel::Packets;

// For hot paths: a level that is off costs one comparison.
inline bool logs(LogLevel level) {
  return logCeiling.load(std::memory_order_relaxed) >= level && logLevel() >= level;
}

// A line of the log of calls and packets, with the time, the process and the thread. It goes to
// standard error, or to this process's HIPSHOT_LOG_FILE.
void logLine(std::string_view message);

// The same without the time, the process and the thread.
void logError(std::string_view message);

// logError(), for what a program may cause in a loop. It leaves out a message that differs from an
// earlier one in its numbers at most, and all after the first hundred.
void reportOnce(std::string_view message);

}  // namespace hipshot
