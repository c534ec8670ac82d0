// The outcome of an A/B comparison, as a table and as JSON.

#pragma once

#include "comparison.hpp"

namespace hipshot::tools::ab {

std::string formatTable(const Settings& settings, const Comparison& comparison);
std::string formatJson(const Settings& settings, const Comparison& comparison);

// Three digits and a unit.
std::string formatTime(Seconds time);

}  // namespace hipshot::tools::ab
