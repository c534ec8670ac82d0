#include "rows.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "launcher/statistics.hpp"

namespace hipshot::tools::ab {
namespace {

// Calls `use` with each run and the index of its runtime.
template <class Use>
void forEachRun(const Comparison& comparison, Use use) {
  for (size_t side = 0; side < kRuntimes.size(); ++side) {
    for (const Run& run : comparison.runs[side]) use(run, side);
  }
}

void add(Row& row, size_t side, double value, uint64_t count) {
  row.sides[side].values.push_back(value);
  row.sides[side].counts.push_back(static_cast<double>(count));
}

Row withPercentiles(Row row, std::span<const unsigned> percents) {
  for (const unsigned percent : percents)
    row.parts.push_back({fmt::format("p{}", percent), row.kind});
  return row;
}

// Gathers the calls of a whole job, or of one rank.
struct CallRows {
  void add(const CallsByName& run, size_t side, std::span<const unsigned> percents) {
    Calls sum;
    for (const auto& [name, calls] : run) {
      Row& row = functions.try_emplace(name, withPercentiles({name}, percents)).first->second;
      ab::add(row, side, calls.time.count() / static_cast<double>(calls.count), calls.count);
      for (size_t index = 0; index < percents.size(); ++index) {
        row.parts[index].sides[side].values.push_back(calls.percentiles[index].count());
      }
      sum = {sum.count + calls.count, sum.time + calls.time};
    }
    ab::add(total, side, sum.time.count(), sum.count);
  }

  std::vector<Row> costliestFirst() const {
    std::vector<Row> rows;
    rows.reserve(functions.size());
    for (const auto& [name, row] : functions) rows.push_back(row);
    std::ranges::stable_sort(rows, std::greater(), [](const Row& row) {
      const auto cost = [](const Side& side) { return median(side.values) * median(side.counts); };
      return std::max(cost(row.sides[0]), cost(row.sides[1]));
    });
    return rows;
  }

  Row total;
  std::map<std::string, Row> functions;
};

// Those that every run has printed, in the order of the first run. A label that some run lacks has
// words that change, such as the id of a request, and so cannot be compared with anything.
std::vector<Label> steadyLabels(const Comparison& comparison) {
  std::map<Label, size_t> runsWith;
  forEachRun(comparison, [&](const Run& run, size_t /*side*/) {
    std::set<Label> seen;
    for (const Figure& figure : run.figures) {
      if (seen.insert(figure.label).second) ++runsWith[figure.label];
    }
  });
  const size_t runs = comparison.runs[0].size() + comparison.runs[1].size();
  std::vector<Label> labels;
  for (const Figure& figure : comparison.runs.back().front().figures) {
    if (std::exchange(runsWith[figure.label], 0) == runs) labels.push_back(figure.label);
  }
  return labels;
}

// Without the start and the end that all of them share.
std::vector<std::string> shortNames(const std::vector<Label>& labels) {
  std::vector<std::span<const std::string>> rests(labels.begin(), labels.end());
  const auto allShare = [&](auto partOf) {
    return rests.size() > 1 && std::ranges::all_of(rests, [&](auto rest) {
             return rest.size() > 1 && partOf(rest) == partOf(rests.front());
           });
  };
  while (allShare([](auto rest) { return rest.front(); })) {
    for (auto& rest : rests) rest = rest.subspan(1);
  }
  while (allShare([](auto rest) { return rest.back(); })) {
    for (auto& rest : rests) rest = rest.first(rest.size() - 1);
  }
  std::vector<std::string> names;
  names.reserve(rests.size());
  for (const auto rest : rests) names.push_back(fmt::format("{}", fmt::join(rest, " ")));
  return names;
}

// A run's value is the median of its matches. The last row takes those without a steady label.
std::vector<Row> figureRows(const Settings& settings, const Comparison& comparison) {
  const std::vector<Label> labels = steadyLabels(comparison);
  std::vector<std::string> names = shortNames(labels);
  names.emplace_back("other lines");
  std::map<Label, size_t> rowOf;
  for (const Label& label : labels) rowOf.emplace(label, rowOf.size());
  const Row::Kind kind =
      settings.isLowerBetter ? Row::Kind::LowerIsBetter : Row::Kind::HigherIsBetter;
  std::vector<Row> rows;
  rows.reserve(names.size());
  for (const std::string& name : names) {
    rows.push_back(withPercentiles({name, kind}, kFigurePercentiles));
  }

  forEachRun(comparison, [&](const Run& run, size_t side) {
    std::map<size_t, std::vector<double>> matches;
    for (const auto& [label, value] : run.figures) {
      const auto steady = rowOf.find(label);
      matches[steady != rowOf.end() ? steady->second : labels.size()].push_back(value);
    }
    for (auto& [index, values] : matches) {
      std::ranges::sort(values);
      add(rows[index], side, median(values), values.size());
      for (size_t part = 0; part < kFigurePercentiles.size(); ++part) {
        rows[index].parts[part].sides[side].values.push_back(
            values[rankOfPercentile(kFigurePercentiles[part], values.size()) - 1]);
      }
    }
  });
  const auto& others = rows.back().sides;
  if (others[0].values.empty() && others[1].values.empty()) rows.pop_back();
  if (rows.size() == 1) rows.front().name = settings.figure;
  return rows;
}

}  // namespace

std::optional<double> Row::speedup() const {
  const double stock = median(sides[0].values);
  const double hipshot = median(sides[1].values);
  if (stock <= 0 || hipshot <= 0 || kind == Kind::TimeInWindow) return std::nullopt;
  return kind == Kind::HigherIsBetter ? hipshot / stock : stock / hipshot;
}

bool Row::isWithinNoise() const { return !differBeyondNoise(sides[0].values, sides[1].values); }

Rows::Rows(const Settings& settings, const Comparison& comparison)
    : figures(figureRows(settings, comparison)) {
  const Row::Kind sum = settings.windowSeconds != 0 ? Row::Kind::TimeInWindow : Row::Kind::Time;
  wall = {"wall time", sum};
  CallRows job{{"time in HIP calls", sum}};
  std::map<Rank, CallRows> byRank;
  forEachRun(comparison, [&](const Run& run, size_t side) {
    wall.sides[side].values.push_back(run.wallTime.count());
    job.add(run.calls, side, kCallPercentiles);
    for (const auto& [rank, calls] : run.ranks) byRank[rank].add(calls, side, {});
  });
  inHip = job.total;
  functions = job.costliestFirst();
  for (const auto& [rank, rows] : byRank) {
    ranks.push_back({fmt::format("{} {}", rank.isGiven ? "rank" : "process", rank.number), sum,
                     rows.total.sides, rows.costliestFirst()});
  }
}

}  // namespace hipshot::tools::ab
