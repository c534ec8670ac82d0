#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>

#include "base/demangle.hpp"

namespace hipshot::tools {
namespace {

// The length of the character that starts `text`, or 0 if XML 1.0 has no such character.
size_t xmlCharacterLength(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) return first >= ' ' || first == '\t' || first == '\n' ? 1 : 0;

  constexpr std::array<char32_t, 5> kLeastOfLength = {0, 0, 0x80, 0x800, 0x10000};
  const auto length = static_cast<size_t>(std::countl_one(first));
  if (length < 2 || length >= kLeastOfLength.size() || length > text.size()) return 0;
  char32_t point = first & (0x7fU >> length);
  for (const unsigned char byte : text.substr(1, length - 1)) {
    if (std::countl_one(byte) != 1) return 0;
    point = point << 6 | (byte & 0x3fU);
  }
  const bool allowed =
      point < 0xd800 || (point >= 0xe000 && point <= 0xfffd) || (point >> 16) - 1 < 0x10;
  return allowed && point >= kLeastOfLength[length] ? length : 0;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::vector<std::string_view> linesOf(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::string withoutSignature(const std::string& symbol) {
  std::string name = demangled(symbol);
  if (name == symbol) return name;

  // The parameters are the last group of parentheses.
  size_t end = name.rfind(')');
  for (int depth = 0; end != std::string::npos; --end) {
    if (name[end] == ')') ++depth;
    if (name[end] == '(' && --depth == 0) break;
  }
  name = name.substr(0, end);
  for (const std::string_view noise : {"void ", "(anonymous namespace)::"}) {
    if (name.starts_with(noise)) name.erase(0, noise.size());
  }
  return name;
}

void writeFile(const std::filesystem::path& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot write '{}'", path.string()));
  }
}

std::string escaped(std::string_view text, std::string_view special) {
  std::string result;
  for (const char character : text) {
    if (special.find(character) != std::string_view::npos) result += '\\';
    result += character;
  }
  return result;
}

std::string xmlEscaped(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = xmlCharacterLength(text);
    switch (text.front()) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\r': result += "&#13;"; break;
      default:
        if (length > 0) {
          result += text.substr(0, length);
        } else {
          result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        }
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

}  // namespace hipshot::tools
