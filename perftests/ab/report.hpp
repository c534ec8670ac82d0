// Presents the A/B benchmark's results.

#pragma once

#include <span>
#include <string>

#include "comparison.hpp"

namespace hipshot::perf {

// Three significant digits, or all of a whole number.
std::string figure(double value);

std::string formatMethod(const Method& method);

// The rows of one shape.
std::string formatTable(std::span<const Comparison> comparisons);

// How the cost per node grows with size, and the rows in which hipshot is behind stock.
std::string formatSummary(std::span<const Comparison> comparisons);

std::string formatJson(const Method& method, std::span<const Comparison> comparisons);

// Bars for the repeat launch of the reference graphs. Empty if none of them was measured.
std::string formatChart(const Method& method, std::span<const Comparison> comparisons);

}  // namespace hipshot::perf
