#include "base/settings.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/log.hpp"

namespace hipshot {

std::optional<size_t> chosenSetting(const char* variable,
                                    std::initializer_list<std::string_view> choices) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const char* text = std::getenv(variable);
  std::string_view value = text != nullptr ? text : "";
  value = value.substr(0, value.find_last_not_of(kBlanks) + 1);
  if (value.empty()) return std::nullopt;
  value.remove_prefix(value.find_first_not_of(kBlanks));

  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  const auto* chosen = std::ranges::find_if(choices, [&](std::string_view choice) {
    return std::ranges::equal(choice, value, {}, lower, lower);
  });
  if (chosen != choices.end()) return chosen - choices.begin();
  report(fmt::format("ignoring {}={}: use one of {}", variable, value,
                     fmt::join(choices.begin(), choices.end(), ", ")));
  return std::nullopt;
}

}  // namespace hipshot
