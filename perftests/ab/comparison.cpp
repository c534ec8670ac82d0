#include "comparison.hpp"

#include <algorithm>
#include <csignal>
#include <deque>
#include <functional>
#include <sstream>

#include "launcher/format_probe.hpp"
#include "launcher/probing.hpp"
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

// The slow GPU takes 2 µs for each dispatch, which is about what a real one needs for an empty one.
tools::Emulation emulationOf(const Method& method, bool isSlow = false) {
  if (!method.emulated) return std::nullopt;
  return fmt::format("skip-shaders,run=hipshotPublish{}{}", method.pm4 ? ",gfx1100" : "",
                     isSlow ? ",slow=2" : "");
}

// What comes before graph-measure on the command line, and its environment.
tools::Command startOfCommand(const Method& method, tools::Runtime runtime, const RowInfo& row) {
  const tools::Emulation emulation = emulationOf(method, row.has(RowInfo::kSlowGpu));
  tools::Command command;
  if (runtime == tools::Runtime::Hipshot &&
      (row.row == Row::LaunchTraced || row.row == Row::KernelTraced)) {
    command.arguments = {tools::executableFolder() / "hipshot", "trace", "--output=/dev/null"};
    if (emulation) command.arguments.push_back("--emulate=" + *emulation);
  } else {
    const std::vector preloads(row.row == Row::LaunchUnderTool ? 1 : 0, idleTool());
    command.environment = tools::runtimeEnvironment(runtime, emulation, preloads);
  }
  if (method.pm4) command.environment["HIPSHOT_PUBLISH"] = "pm4";
  return command;
}

}  // namespace

std::string askStockVersion(const Method& method) {
  tools::Command command =
      tools::probeCommand(tools::Runtime::Stock, emulationOf(method), {"version"});
  command.keepErrors = false;
  const Completion completion = tools::runChild(command);
  if (!completion.succeeded()) {
    throw std::runtime_error(
        fmt::format("stock does not tell its version: {}", completion.describe()));
  }
  return std::string(tools::trimmed(completion.output));
}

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

Comparer::Comparer(Method method) : method_(std::move(method)) {
  tools::probeFormat4Once(emulationOf(method_));
}

std::vector<Comparison> Comparer::compare(const Shape& shape,
                                          const std::vector<const RowInfo*>& rows) const {
  std::vector<Comparison> comparisons;
  for (const RowInfo* row : rows) {
    Comparison& comparison = comparisons.emplace_back(Comparison{
        .row = row,
        .includesWait = includesWait(*row, shape),
    });
    if (row->has(RowInfo::kNoShape)) continue;
    comparison.shape = shape.name;
    comparison.nodes = shape.nodes.size();
  }
  for (unsigned round = 0; round < method_.rounds; ++round) {
    runRound(tools::Runtime::Stock, shape, comparisons, &Comparison::stock);
    runRound(tools::Runtime::Hipshot, shape, comparisons, &Comparison::hipshot);
    if (rows.front()->row == Row::Launch) runFloor(shape, comparisons.front());
  }
  return comparisons;
}

// Rows share a process where they can, since stock is slow to start. When it dies, the row that it
// was at takes the blame and the rest go on in another.
void Comparer::runRound(tools::Runtime runtime, const Shape& shape,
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
    tools::Command command = startOfCommand(method_, runtime, *pending.front()->row);
    command.timeLimit = kStartAllowance + count * tools::Seconds(method_.limitSeconds);
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    command.arguments.insert(command.arguments.end(),
                             {tools::executableFolder() / "graph-measure", spec,
                              std::to_string(method_.budgetMilliseconds * 1000),
                              std::to_string(method_.limitSeconds), std::to_string(now.count())});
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
// each node.
void Comparer::runFloor(const Shape& shape, Comparison& launch) const {
  if (!launch.floor.failure.empty()) return;
  double packets = launch.hipshot.lowest().value_or(Reading{}).packets;
  if (packets <= 0) packets = static_cast<double>(shape.workNodes());
  const Completion completion = tools::runChild({
      .arguments = {tools::executableFolder() / "graph-floor", fmt::to_string(packets),
                    std::to_string(shape.nodes.size()),
                    std::to_string(method_.budgetMilliseconds * 1000)},
      .environment = tools::runtimeEnvironment(tools::Runtime::Hipshot, emulationOf(method_)),
      .timeLimit = kStartAllowance + tools::Seconds(method_.limitSeconds),
  });
  if (const std::vector<Reading> readings = readingsIn(completion.output); readings.empty()) {
    launch.floor.failure = failureOf(completion);
  } else {
    launch.floor.rounds.push_back(readings.front());
  }
}

}  // namespace hipshot::perf
