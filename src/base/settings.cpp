#include "base/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "base/report.hpp"

namespace hipshot {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(kBlanks));
}

std::string_view setting(const char* variable) {
  const char* text = std::getenv(variable);
  return trimmed(text != nullptr ? text : "");
}

std::optional<size_t> chosenSetting(const char* variable,
                                    std::initializer_list<std::string_view> choices) {
  const std::string_view value = setting(variable);
  if (value.empty()) return std::nullopt;

  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* chosen = std::ranges::find_if(choices, [&](std::string_view choice) {
    return std::ranges::equal(choice, value, {}, lower, lower);
  });
  if (chosen != choices.end()) return chosen - choices.begin();
  report(fmt::format("ignoring {}={}: use one of {}", variable, value,
                     fmt::join(choices.begin(), choices.end(), ", ")));
  return std::nullopt;
}

std::optional<size_t> numberSetting(const char* variable, size_t least, size_t most) {
  const std::string_view value = setting(variable);
  if (value.empty()) return std::nullopt;

  size_t number = 0;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), number);
  if (error == std::errc{} && end == value.end() && number >= least && number <= most)
    return number;
  report(fmt::format("ignoring {}={}: use a whole number from {} to {}", variable, value, least,
                     most));
  return std::nullopt;
}

}  // namespace hipshot
