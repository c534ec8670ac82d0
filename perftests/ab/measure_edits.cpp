// Changing an exec between its launches.

#include "bench.hpp"

namespace hipshot::perf {
namespace {

void update(const Exec& exec, const Graph& graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  HIP_CALL(hipGraphExecUpdate, exec.get(), graph.get(), &culprit, &result);
}

double editAndLaunch(Bench& bench, const auto& edit) {
  const Graph graph = bench.workload.build();
  const Exec exec = instantiate(graph);
  unsigned version = 0;
  return bursts(bench, bench.nodes, bench.stream, [&] {
    edit(exec, ++version);
    launch(exec, bench.stream);
  });
}

size_t kernelNearMiddle(const Bench& bench) {
  return firstOf(bench, Node::Kind::Kernel, bench.nodes / 2);
}

}  // namespace

double updateAll(Bench& bench) {
  const std::array graphs = {bench.workload.build(0), bench.workload.build(1)};
  return editAndLaunch(
      bench, [&](const Exec& exec, unsigned version) { update(exec, graphs.at(version % 2)); });
}

double recapture(Bench& bench) {
  const Exec exec = instantiate(checkedCapture(bench));
  unsigned version = 0;
  return bursts(bench, bench.nodes, bench.stream, [&] {
    const Graph graph = bench.workload.capture(bench.stream, ++version);
    update(exec, graph);
    launch(exec, bench.stream);
  });
}

double editAll(Bench& bench) {
  return editAndLaunch(bench, [&](const Exec& exec, unsigned version) {
    for (size_t node = 0; node < bench.nodes; ++node) bench.workload.edit(exec, node, version);
  });
}

double editOne(Bench& bench) {
  const size_t node = kernelNearMiddle(bench);
  return editAndLaunch(
      bench, [&](const Exec& exec, unsigned version) { bench.workload.edit(exec, node, version); });
}

double toggleOne(Bench& bench) {
  const size_t node = kernelNearMiddle(bench);
  return editAndLaunch(bench, [&](const Exec& exec, unsigned version) {
    HIP_CALL(hipGraphNodeSetEnabled, exec.get(), bench.workload.handle(node), 1 - version % 2);
  });
}

// One edit at a time, each after a launch: a second edit in a row could find its copy made.
double editAlone(Bench& bench) {
  const Graph graph = bench.workload.build();
  const Exec exec = instantiate(graph);
  const size_t node = kernelNearMiddle(bench);
  unsigned version = 0;
  return medianWithin(bench.budget, [&] {
    launch(exec, bench.stream);
    const double time = timeOf([&] { bench.workload.edit(exec, node, ++version); });
    finishAll();
    return time;
  });
}

}  // namespace hipshot::perf
