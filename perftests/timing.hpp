// Timing short calls.

#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace hipshot::perf {

using Clock = std::chrono::steady_clock;
using Microseconds = std::chrono::duration<double, std::micro>;

// Packets that every runtime's ring is taken to hold. Behind a longer graph a runtime may wait, or
// return early and leave the rest to a thread, so its launch is timed until the stream is idle.
inline constexpr size_t kPacketsThatFit = 10'000;

// How many launches of that many packets make one sample: enough to dwarf the clock, too few to
// fill a ring.
constexpr size_t burstLength(size_t packets) { return std::clamp<size_t>(1024 / packets, 1, 32); }

inline double quantile(std::vector<double> samples, double fraction) {
  const auto nth =
      samples.begin() +
      std::min(std::ssize(samples) - 1,
               static_cast<std::ptrdiff_t>(fraction * static_cast<double>(samples.size())));
  std::ranges::nth_element(samples, nth);
  return *nth;
}

inline double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

inline double clockCost() {
  static const double cost = [] {
    std::vector<double> samples(1001);
    for (double& sample : samples) {
      const Clock::time_point start = Clock::now();
      sample = Microseconds(Clock::now() - start).count();
    }
    return median(std::move(samples));
  }();
  return cost;
}

// Microseconds, without the cost of reading the clock.
double timeOf(const auto& work) {
  const double overhead = clockCost();
  const Clock::time_point start = Clock::now();
  work();
  return std::max(0.0, Microseconds(Clock::now() - start).count() - overhead);
}

// The median of what `sample` returns, after one call to warm up. Sampling goes on for `budget`,
// and up to ten times as long to get five samples. A warm-up that takes all of that is the sample.
double medianWithin(Microseconds budget, const auto& sample) {
  constexpr size_t kWantedSamples = 5;
  const Clock::time_point start = Clock::now();
  const double first = sample();
  const Clock::time_point warm = Clock::now();
  std::vector<double> samples;
  while (samples.size() < kWantedSamples ? Clock::now() - start < 10 * budget
                                         : Clock::now() - warm < budget) {
    samples.push_back(sample());
  }
  return samples.empty() ? first : median(std::move(samples));
}

}  // namespace hipshot::perf
