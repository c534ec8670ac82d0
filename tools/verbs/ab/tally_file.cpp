#include "tally_file.hpp"

#include <cstddef>
#include <fstream>
#include <numeric>

#include "injected/call_timer.hpp"
#include "launcher/statistics.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::ab {
namespace {

// Zeros if the file ends before it.
template <class Part>
Part readAt(std::ifstream& file, size_t offset) {
  Part part{};
  file.clear();
  file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&part), sizeof part);
  return part;
}

Seconds percentileOf(const Histogram& histogram, unsigned percent) {
  const uint64_t wanted =
      rankOfPercentile(percent, std::reduce(histogram.calls.begin(), histogram.calls.end()));
  size_t bucket = 0;
  for (uint64_t passed = histogram.calls[0]; passed < wanted;) passed += histogram.calls[++bucket];
  return std::chrono::nanoseconds(Histogram::middleOf(bucket));
}

void add(Calls& calls, const Tally& tally) {
  calls.count += tally.calls;
  calls.time += std::chrono::nanoseconds(tally.nanoseconds);
}

}  // namespace

TallyFile::TallyFile() { std::filesystem::resize_file(path(), sizeof(Ledger)); }

// With an `until` of 0 no call counts, so that one is written last.
void TallyFile::countBetween(uint64_t from, uint64_t until) const {
  static_assert(offsetof(Ledger, from) == 0 && offsetof(Ledger, until) == sizeof from);
  std::fstream file(path(), std::ios::in | std::ios::out | std::ios::binary);
  for (const uint64_t time : {from, until}) {
    file.write(reinterpret_cast<const char*>(&time), sizeof time).flush();
  }
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write to /tmp");
}

void TallyFile::readInto(Run& run) const {
  std::ifstream file(path(), std::ios::binary);
  std::map<std::string, Histogram> histograms;
  std::map<int, CallsByName> unranked;  // by process id
  const auto processes = readAt<uint64_t>(file, offsetof(Ledger, processes));
  for (uint64_t place = 0; place < processes; ++place) {
    const size_t start = sizeof(Ledger) + place * sizeof(Tallies);
    const int process = readAt<int>(file, start + offsetof(Tallies, process));
    const int rank = readAt<int>(file, start + offsetof(Tallies, rank));
    const auto totals = readAt<decltype(Tallies::totals)>(file, start + offsetof(Tallies, totals));
    for (size_t index = 0; index < totals.size(); ++index) {
      if (totals[index].calls == 0) continue;
      const std::string name = withoutSignature(kTimedCalls[index]);
      add(run.calls[name], totals[index]);
      add((rank >= 0 ? run.ranks[{true, rank}] : unranked[process])[name], totals[index]);
      const auto own = readAt<Histogram>(
          file, start + offsetof(Tallies, histograms) + index * sizeof(Histogram));
      auto& all = histograms[name].calls;
      std::ranges::transform(all, own.calls, all.begin(), std::plus());
    }
  }
  for (int number = 0; auto& [process, calls] : unranked) {
    run.ranks[{false, ++number}] = std::move(calls);
  }
  for (const auto& [name, histogram] : histograms) {
    for (size_t index = 0; index < kCallPercentiles.size(); ++index) {
      run.calls[name].percentiles[index] = percentileOf(histogram, kCallPercentiles[index]);
    }
  }
}

}  // namespace hipshot::tools::ab
