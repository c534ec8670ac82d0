#include "race.hpp"

#include <fmt/format.h>

#include "launcher/statistics.hpp"

namespace hipshot::tools::tune {
namespace {

using publication::Way;

// A GPU's times can be so steady that a trifle stands out, and that is not worth leaving the
// default.
bool isClearlyFaster(const std::vector<double>& one, const std::vector<double>& other) {
  constexpr double kMostShare = 0.97;
  return median(one) < kMostShare * median(other) && differBeyondNoise(one, other);
}

bool beats(const Times& one, const Times& other) {
  bool isFasterOnSome = false;
  for (size_t graph = 0; graph < one.size(); ++graph) {
    if (isClearlyFaster(other[graph], one[graph])) return false;
    isFasterOnSome |= isClearlyFaster(one[graph], other[graph]);
  }
  return isFasterOnSome;
}

double sumOf(const Times& times) {
  double sum = 0;
  for (const std::vector<double>& samples : times) sum += median(samples);
  return sum;
}

}  // namespace

Way Race::winner() const {
  Way best = Way::Host;
  for (const auto& [way, times] : ways) {
    if (!beats(times, ways.at(Way::Host))) continue;
    if (best == Way::Host || sumOf(times) < sumOf(ways.at(best))) best = way;
  }
  return best;
}

std::string Race::table(bool isEmulated) const {
  std::string text = fmt::format(
      "  {:34}{:>10}",
      isEmulated ? "share of the host's time, emulated" : "GPU's microseconds for each node",
      "stock");
  for (const Way way : publication::kWays) text += fmt::format("{:>10}", nameOf(way));
  for (size_t graph = 0; graph < probe::kReplays.size(); ++graph) {
    const double unit = isEmulated ? median(ways.at(Way::Host)[graph]) : 1;
    const auto addCell = [&](const std::vector<double>& samples) {
      text += samples.empty() ? fmt::format("{:>10}", "-")
                              : fmt::format("{:>10.2f}", median(samples) / unit);
    };
    text += fmt::format("\n  {:34}", probe::kReplays[graph].title);
    addCell(stock[graph]);
    for (const Way way : publication::kWays) {
      addCell(ways.contains(way) ? ways.at(way)[graph] : std::vector<double>());
    }
  }
  return text +
         (isEmulated ? "\n  These are by the emulator's clock, and say nothing of a GPU.\n" : "\n");
}

}  // namespace hipshot::tools::tune
