#include "comparison.hpp"

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <sstream>

#include "launcher/preparation.hpp"
#include "launcher/text.hpp"

namespace hipshot::perf {
namespace {

using tools::Completion;

// Beyond the limits of its rows, for a process to start.
constexpr tools::Seconds kStartAllowance{20};

std::string failureOf(const Completion& completion) {
  for (const std::string_view line : tools::linesOf(completion.output)) {
    if (line.starts_with(kRefusalPrefix)) return std::string(line.substr(kRefusalPrefix.size()));
  }
  const bool signalled = completion.kind == Completion::Kind::Signalled;
  if (completion.kind == Completion::Kind::TimedOut || (signalled && completion.code == SIGALRM)) {
    return "over the time limit";
  }
  return fmt::format("{}: {}", signalled ? "crashed" : "failed", completion.describe());
}

tools::Emulation emulationOf(const Method& method) {
  return method.emulated ? tools::Emulation("skip-shaders,run=hipshotPublish") : std::nullopt;
}

}  // namespace

std::vector<Reading> readingsIn(std::string_view output) {
  std::vector<Reading> readings;
  for (const std::string_view line : tools::linesOf(output)) {
    if (!line.starts_with(kReadingPrefix)) continue;
    std::istringstream fields{std::string(line.substr(kReadingPrefix.size()))};
    if (Reading one; fields >> one.value >> one.packets >> one.barriers >> one.queues) {
      readings.push_back(one);
    }
  }
  return readings;
}

std::optional<Reading> Series::lowest() const {
  if (rounds.empty() || !failure.empty()) return std::nullopt;
  return std::ranges::min(rounds, {}, &Reading::value);
}

std::optional<double> Comparison::ratio() const {
  const std::optional<Reading> theirs = stock.lowest();
  const std::optional<Reading> ours = hipshot.lowest();
  if (!theirs || !ours || ours->value <= 0) return std::nullopt;
  return theirs->value / ours->value;
}

std::optional<std::pair<double, double>> Comparison::spread() const {
  if (!ratio()) return std::nullopt;
  std::vector<double> ratios(stock.rounds.size());
  std::ranges::transform(stock.rounds, hipshot.rounds, ratios.begin(), std::divides(),
                         &Reading::value, &Reading::value);
  const auto [least, greatest] = std::ranges::minmax(ratios);
  return std::pair(least, greatest);
}

std::optional<bool> Comparison::meetsTargets() const {
  const std::optional<Reading> ours = hipshot.lowest();
  if (!ours || (limit && ours->value > *limit)) return false;
  if (const std::optional<Reading> theirs = stock.lowest();
      theirs && ours->barriers > theirs->barriers) {
    return false;
  }
  if (!targetSpeedup) return limit ? std::optional(true) : std::nullopt;
  const std::optional<double> speedup = ratio();
  return speedup ? std::optional(*speedup >= *targetSpeedup) : std::nullopt;
}

Comparer::Comparer(const Method& method)
    : method_(method),
      onStock_(tools::prepareRuntime(tools::Runtime::Stock, emulationOf(method))),
      onHipshot_(tools::prepareRuntime(tools::Runtime::Hipshot, emulationOf(method))) {}

std::vector<Comparison> Comparer::compare(const Shape& shape,
                                          const std::vector<const RowInfo*>& rows) const {
  std::vector<Comparison> comparisons;
  for (const RowInfo* row : rows) {
    Comparison& comparison = comparisons.emplace_back(Comparison{
        .row = row,
        .includesWait = includesWait(*row, shape),
        .targetSpeedup = targetSpeedup(*row, shape),
    });
    if (row->has(RowInfo::kNoShape)) continue;
    comparison.shape = shape.name;
    comparison.nodes = shape.nodes.size();
    if (row->row == Row::Memory) comparison.limit = memoryLimit(shape);
  }
  for (unsigned round = 0; round < method_.rounds; ++round) {
    runRound(onStock_, shape, comparisons, &Comparison::stock);
    runRound(onHipshot_, shape, comparisons, &Comparison::hipshot);
    if (rows.front()->row == Row::Launch) runFloor(shape, comparisons.front());
  }
  return comparisons;
}

// Rows share a process where they can, since stock is slow to start. When it dies, the row that it
// was at takes the blame and the rest go on in another.
void Comparer::runRound(const tools::Environment& environment, const Shape& shape,
                        std::vector<Comparison>& comparisons, Series Comparison::* side) const {
  std::deque<Comparison*> pending;
  for (Comparison& comparison : comparisons) {
    if ((comparison.*side).failure.empty()) pending.push_back(&comparison);
  }
  const auto isAlone = [](const Comparison* one) { return one->row->has(RowInfo::kFreshProcess); };
  std::ranges::stable_partition(pending, std::not_fn(isAlone));

  while (!pending.empty()) {
    const auto count =
        std::max<std::ptrdiff_t>(1, std::ranges::count_if(pending, std::not_fn(isAlone)));
    // Start-up ends with the first kernel, and so must have no other work before it.
    const std::string spec = pending.front()->row->row == Row::StartUp ? "chain:1" : shape.name;
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    tools::Command command{
        .arguments = {tools::executableFolder() / "graph-measure", spec,
                      std::to_string(method_.budgetMilliseconds * 1000),
                      std::to_string(method_.limitSeconds), std::to_string(now.count())},
        .environment = environment,
        .timeLimit = kStartAllowance + count * tools::Seconds(method_.limitSeconds)};
    std::for_each_n(pending.begin(), count,
                    [&](const Comparison* one) { command.arguments.emplace_back(one->row->name); });

    const Completion completion = tools::runChild(command);
    const std::vector<Reading> readings = readingsIn(completion.output);
    for (const Reading& reading : readings) {
      (pending.front()->*side).rounds.push_back(reading);
      pending.pop_front();
    }
    if (std::ssize(readings) < count) {
      (pending.front()->*side).failure = failureOf(completion);
      pending.pop_front();
    }
  }
}

// With as many packets as hipshot emitted. A real GPU does not count them, so there it is one for
// each node, and the most queues that a graph gets.
void Comparer::runFloor(const Shape& shape, Comparison& launch) const {
  if (!launch.floor.failure.empty()) return;
  constexpr double kMostQueues = 4;
  Reading emitted = launch.hipshot.lowest().value_or(Reading{});
  if (emitted.packets <= 0) {
    emitted = {.packets = static_cast<double>(shape.workNodes()), .queues = kMostQueues};
  }
  const Completion completion = tools::runChild({
      .arguments = {tools::executableFolder() / "graph-floor", fmt::to_string(emitted.packets),
                    std::to_string(shape.nodes.size()),
                    std::to_string(method_.budgetMilliseconds * 1000)},
      .environment = onHipshot_,
      .timeLimit = kStartAllowance + tools::Seconds(method_.limitSeconds),
  });
  if (const std::vector<Reading> readings = readingsIn(completion.output); readings.empty()) {
    launch.floor.failure = failureOf(completion);
  } else {
    launch.floor.rounds.push_back(readings.front());
  }
  const std::optional<Reading> floor = launch.floor.lowest();
  launch.limit = floor ? limitOverFloor(shape, floor->value, emitted.queues) : std::nullopt;
}

}  // namespace hipshot::perf
