// Making graphs and execs, what they hold, and destroying them.

#include <malloc.h>

#include "bench.hpp"

namespace hipshot::perf {
namespace {

// Shared pages count in proportion, so memory that is mapped twice counts once. Mapped files are
// left out: our share of those changes with other processes.
double bytesInUse() {
  malloc_trim(0);
  size_t free = 0;
  size_t total = 0;
  if (!emulatorCounters()) HIP_CALL(hipMemGetInfo, &free, &total);
  return static_cast<double>(residentBytes()) + static_cast<double>(total - free);
}

double makeGraphs(Bench& bench, const auto& make) {
  const size_t length = burstLength(bench.nodes);
  const double time = medianWithin(bench.budget, [&] {
    std::vector<Graph> graphs(length);
    return timeOf([&] { std::ranges::generate(graphs, make); });
  });
  return time / static_cast<double>(length);
}

}  // namespace

Graph checkedCapture(Bench& bench) {
  Graph graph = bench.workload.capture(bench.stream);
  size_t count = 0;
  HIP_CALL(hipGraphGetNodes, graph.get(), nullptr, &count);
  if (count != bench.workload.shape().workNodes())
    throw std::runtime_error("the capture lost nodes");
  return graph;
}

std::vector<Exec> launchedExecs(Bench& bench, const Graph& graph, size_t count) {
  std::vector<Exec> execs(count);
  for (Exec& exec : execs) {
    exec = instantiate(graph);
    launch(exec, bench.stream);
    finish(bench.stream);
  }
  finishAll();
  return execs;
}

// Takes execs through their whole life, so that each stage meets the state that it would in use.
double stageOfExecLife(Bench& bench, Row stage) {
  const Graph graph = bench.workload.build();
  std::vector<Exec> execs(std::min<size_t>(burstLength(bench.nodes), 8));
  const double time = medianWithin(bench.budget, [&] {
    const double instantiation = timeOf([&] {
      for (Exec& exec : execs) exec = instantiate(graph);
    });
    const double firstLaunch = timeOf([&] {
      // Stock cannot launch every graph that it can instantiate.
      if (stage == Row::Instantiate) return;
      for (const Exec& exec : execs) launch(exec, bench.stream);
      if (bench.nodes > kPacketsThatFit) finish(bench.stream);
    });
    finishAll();
    const double destruction = timeOf([&] {
      for (Exec& exec : execs) HIP_CALL(hipGraphExecDestroy, exec.release());
    });
    if (stage == Row::Instantiate) return instantiation;
    return stage == Row::FirstLaunch ? firstLaunch : destruction;
  });
  return time / static_cast<double>(execs.size());
}

double buildGraphs(Bench& bench) {
  return makeGraphs(bench, [&] { return bench.workload.build(); });
}

double captureGraphs(Bench& bench) {
  checkedCapture(bench);
  return makeGraphs(bench, [&] { return bench.workload.capture(bench.stream); });
}

// A first exec pays for what all share; the others are many enough to hide the size of a slab.
// Each outlives a graph of its own, and so shares nothing with one.
double bytesPerNode(Bench& bench) {
  const auto launchedAlone = [&](size_t count) {
    std::vector<Exec> execs(count);
    for (Exec& exec : execs)
      exec = std::move(launchedExecs(bench, bench.workload.build(), 1).front());
    return execs;
  };
  const std::vector<Exec> first = launchedAlone(1);
  const size_t count = std::clamp<size_t>(50'000 / bench.nodes, 1, kExecsInTurn);
  const double before = bytesInUse();
  const std::vector<Exec> others = launchedAlone(count);
  return (bytesInUse() - before) / static_cast<double>(count * bench.nodes);
}

}  // namespace hipshot::perf
