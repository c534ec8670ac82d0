#pragma once

#include <string_view>

namespace hipshot {

// Writes one line to standard error, prefixed with the library's name.
void report(std::string_view message);

}  // namespace hipshot
