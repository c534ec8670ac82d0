#pragma once

#include <string>
#include <string_view>

namespace hipshot {

// With a question mark for each control character, so that a program's names and paths can neither
// start a line nor steer a terminal. U+0080 to U+009F are control characters too.
inline std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte >= 0x80 && byte <= 0x9f && result.ends_with('\xc2')) {
      result.back() = '?';
    } else {
      result += byte < ' ' || byte == 0x7f ? '?' : character;
    }
  }
  return result;
}

}  // namespace hipshot
