// What a measuring process tells graph-bench: one line for each row, as soon as it is known.

#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string_view>

namespace hipshot::perf {

struct Reading {
  double value = 0;  // microseconds, or bytes
  // For one repeat launch, where an emulator counts them; otherwise 0.
  double packets = 0;
  double barriers = 0;
  double queues = 0;
};

// "reading: VALUE PACKETS BARRIERS QUEUES", or "refused: MESSAGE" as the last line.
inline constexpr std::string_view kReadingPrefix = "reading: ";
inline constexpr std::string_view kRefusalPrefix = "refused: ";

inline void report(const Reading& reading) {
  fmt::print("{}{} {} {} {}\n", kReadingPrefix, reading.value, reading.packets, reading.barriers,
             reading.queues);
  std::fflush(stdout);
}

// Ends the process without its destructors, whose time and faults belong to no row.
[[noreturn]] inline void refuse(const char* message) noexcept {
  std::printf("%.*s%s\n", static_cast<int>(kRefusalPrefix.size()), kRefusalPrefix.data(), message);
  std::fflush(stdout);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace hipshot::perf
