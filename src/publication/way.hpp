// The ways by which a graph's packets reach the GPU, as users name them.

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/settings.hpp"

namespace hipshot::publication {

enum class Way : uint8_t { Host, Device, Pm4 };

inline constexpr std::array kWays = {Way::Host, Way::Device, Way::Pm4};

constexpr std::string_view nameOf(Way way) {
  return std::array{"host", "device", "pm4"}[static_cast<size_t>(way)];
}

inline constexpr const char* kWayVariable = "HIPSHOT_PUBLISH";

// The one that the variable names, if any.
inline std::optional<Way> forcedWay() {
  static const std::optional<size_t> index =
      chosenSetting(kWayVariable, {nameOf(Way::Host), nameOf(Way::Device), nameOf(Way::Pm4)});
  return index ? std::optional(kWays[*index]) : std::nullopt;
}

}  // namespace hipshot::publication
