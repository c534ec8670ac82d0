// Settings come from the environment. docs/settings.md lists them all.

#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace hipshot {

std::string_view trimmed(std::string_view text);

// The variable's value without surrounding blanks; empty if it is unset.
std::string_view setting(const char* variable);

// The position in `choices` of the variable's value, ignoring case and surrounding blanks. Nothing
// if it is unset or blank, or if it is none of them, which is reported.
std::optional<size_t> chosenSetting(const char* variable,
                                    std::initializer_list<std::string_view> choices);

// The variable's value as a whole number from `least` to `most`. Nothing if it is unset or blank,
// or if it is no such number, which is reported.
std::optional<size_t> numberSetting(const char* variable, size_t least, size_t most);

}  // namespace hipshot
