#pragma once

#include <string_view>

namespace hipshot {

// HIPSHOT_LOG. Each level prints what those before it print.
enum class LogLevel { Off, Mistakes, Errors };
LogLevel logLevel();

// Writes one line to standard error, prefixed with the library's name.
void report(std::string_view message);

// The same, for what a program may cause in a loop. It leaves out a message that differs from an
// earlier one in its numbers at most, and all after the first hundred.
void reportOnce(std::string_view message);

}  // namespace hipshot
