#include "summary.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/printable.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::tracing {
namespace {

using trace::Activity;
using trace::Edge;

constexpr size_t kShownGraphs = 10;
constexpr size_t kShownKernels = 8;

std::vector<Edge> inTopologicalOrder(uint32_t vertexCount, std::span<const Edge> edges) {
  std::vector<Edge> bySource(edges.begin(), edges.end());
  std::ranges::sort(bySource, {}, &Edge::from);
  std::vector<uint32_t> unmet(vertexCount);
  for (const Edge edge : edges) ++unmet.at(edge.to);

  std::vector<Edge> ordered;
  const auto leave = [&](uint32_t vertex) {
    const auto leaving = std::ranges::equal_range(bySource, vertex, {}, &Edge::from);
    ordered.insert(ordered.end(), leaving.begin(), leaving.end());
  };
  for (uint32_t vertex = 0; vertex < vertexCount; ++vertex) {
    if (unmet[vertex] == 0) leave(vertex);
  }
  // NOLINTNEXTLINE(modernize-loop-convert): The vector grows within the loop.
  for (size_t next = 0; next < ordered.size(); ++next) {
    if (--unmet[ordered[next].to] == 0) leave(ordered[next].to);
  }
  return ordered;
}

std::string timeText(uint64_t total, uint64_t count = 1) {
  const double nanoseconds = static_cast<double>(total) / static_cast<double>(count);
  if (nanoseconds >= 1e9) return fmt::format("{:.2f} s", nanoseconds / 1e9);
  return nanoseconds >= 1e6 ? fmt::format("{:.2f} ms", nanoseconds / 1e6)
                            : fmt::format("{:.2f} us", nanoseconds / 1e3);
}

double percent(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string kernelTable(const Account& account) {
  constexpr size_t kMostCharacters = 100;
  std::vector<std::pair<std::string_view, Account::Share>> rows(account.byName.begin(),
                                                                account.byName.end());
  std::ranges::stable_sort(rows, std::greater(), [](const auto& row) { return row.second.time; });
  std::string text = fmt::format("    {:>6} {:>10} {:>9} {:>10}  {}\n", "share", "in all", "runs",
                                 "each", "kernel or copy");
  for (const auto& [name, share] : std::span(rows).first(std::min(rows.size(), kShownKernels))) {
    text += fmt::format("    {:5.1f}% {:>10} {:>9} {:>10}  {:.{}}{}\n",
                        percent(share.time, account.all.time), timeText(share.time), share.count,
                        timeText(share.time, share.count), printable(name), kMostCharacters,
                        name.size() > kMostCharacters ? "..." : "");
  }
  if (rows.size() > kShownKernels)
    text += fmt::format("    and {} more\n", rows.size() - kShownKernels);
  return text;
}

std::string graphText(const Account& graph) {
  const auto row = [&](std::string_view label, uint64_t time) {
    return fmt::format("    {:<14} {:>10} a launch, {:>10} in all, {:5.1f}%\n", label,
                       timeText(time, graph.launches), timeText(time), percent(time, graph.span));
  };
  return fmt::format("\n  Graph {}: {} {}, with {} kernels and copies in all\n", graph.graph,
                     graph.launches, graph.launches == 1 ? "launch" : "launches", graph.all.count) +
         row("on the GPU", graph.span) + row("critical path", graph.criticalPath) +
         row("gaps", graph.gaps) + kernelTable(graph);
}

}  // namespace

void Account::add(const Recording::Work& work, const Recording& recording) {
  for (const Activity& activity : work.activities) {
    const std::string_view name = recording.nameOf(activity);
    auto named = byName.find(name);
    if (named == byName.end()) named = byName.emplace(name, Share()).first;
    for (Share* share : {&all, &named->second}) {
      ++share->count;
      share->time += activity.end - activity.begin;
    }
  }
}

void Summary::add(const Recording::Graph& graph) {
  live_[graph.graph] = {.account = {.graph = graph.graph},
                        .vertexCount = graph.vertexCount,
                        .edges = inTopologicalOrder(graph.vertexCount, graph.edges)};
}

void Summary::add(const Recording::Work& work) {
  if (work.graph == 0) return eager_.add(work, recording_);
  LiveGraph& graph = live_.at(work.graph);
  graph.account.add(work, recording_);
  Launch& launch = graph.open[work.launch];
  launch.timeByVertex.resize(graph.vertexCount);
  uint64_t busyUntil = 0;
  for (const Activity& activity : work.activities) {
    launch.timeByVertex.at(activity.vertex) += activity.end - activity.begin;
    launch.begin = std::min(launch.begin, activity.begin);
    launch.end = std::max(launch.end, activity.end);
    launch.busy += std::max(busyUntil, activity.end) - std::max(busyUntil, activity.begin);
    busyUntil = std::max(busyUntil, activity.end);
  }
  if (!work.endsLaunch) return;
  graph.count(launch);
  graph.open.erase(work.launch);
}

// The critical path is what the launch would take if each node started as soon as its edges allow.
void Summary::LiveGraph::count(const Launch& launch) {
  std::vector<uint64_t> start(vertexCount);
  for (const Edge edge : edges) {
    start[edge.to] = std::max(start[edge.to], start[edge.from] + launch.timeByVertex[edge.from]);
  }
  account.criticalPath += std::ranges::max(start);  // The graph's exit takes no time.
  const uint64_t span = launch.end - std::min(launch.begin, launch.end);
  account.span += span;
  account.gaps += span - std::min(span, launch.busy);
  ++account.launches;
}

void Summary::endGraph(trace::GraphId graph) {
  const auto ended = live_.extract(graph);
  if (!ended || ended.mapped().account.launches == 0) return;
  Account& account = ended.mapped().account;
  const auto place =
      std::ranges::upper_bound(costliest_, account.span, std::greater(), &Account::span);
  costliest_.insert(place, std::move(account));
  if (costliest_.size() <= kShownGraphs) return;
  ++otherGraphs_;
  otherSpan_ += costliest_.back().span;
  costliest_.pop_back();
}

std::string Summary::finish() {
  while (!live_.empty()) endGraph(live_.begin()->first);
  std::string text;
  for (const Account& graph : costliest_) text += graphText(graph);
  if (otherGraphs_ != 0) {
    text +=
        fmt::format("\n  {} more graphs took {} on the GPU.\n", otherGraphs_, timeText(otherSpan_));
  }
  if (eager_.all.count != 0) {
    text += fmt::format("\n  Outside graphs: {} kernels and copies, {} in all\n{}",
                        eager_.all.count, timeText(eager_.all.time), kernelTable(eager_));
  }
  if (recording_.isCutShort()) {
    text += "\n  Its records are cut short, so its last calls and their work are missing.\n";
  } else if (recording_.unfinishedWork() != 0) {
    text += fmt::format(
        "\n  The work of {} calls had not finished when the trace ended, and is missing.\n",
        recording_.unfinishedWork());
  }
  return text.empty() ? "" : fmt::format("\n{}\n{}", printable(recording_.title()), text);
}

}  // namespace hipshot::tools::tracing
