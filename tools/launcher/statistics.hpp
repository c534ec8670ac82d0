// What the command concludes from repeated measurements.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace hipshot::tools {

// 0 if there are no values.
inline double median(std::vector<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

// How many of `count` values, the least first, it takes to reach that percentile.
constexpr uint64_t rankOfPercentile(unsigned percent, uint64_t count) {
  return (count * percent + 99) / 100;
}

// Whether one sample lies above or below the other by more than chance explains. This is the
// two-sided Mann-Whitney U test at the level of 5%, which assumes no distribution and is not swayed
// by one far outlier. Its normal approximation errs on the side of "no" with ties and in small
// samples: it takes four values in each, or three against five.
inline bool differBeyondNoise(std::span<const double> one, std::vector<double> other) {
  std::ranges::sort(other);
  double pairsWon = 0;  // by `one`; a tie counts half
  for (const double value : one) {
    const auto ties = std::ranges::equal_range(other, value);
    pairsWon +=
        static_cast<double>(ties.begin() - other.begin()) + static_cast<double>(ties.size()) / 2;
  }
  const auto pairs = static_cast<double>(one.size() * other.size());
  const double deviation =
      std::sqrt(pairs * static_cast<double>(one.size() + other.size() + 1) / 12);
  constexpr double kDeviationsAt5Percent = 1.96;
  constexpr double kContinuity = 0.5;
  return std::abs(pairsWon - pairs / 2) - kContinuity > kDeviationsAt5Percent * deviation;
}

}  // namespace hipshot::tools
