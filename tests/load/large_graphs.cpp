// Graphs at two sizes, ten times apart. Where time is linear, the time per node is about the same.

#include <fmt/format.h>

#include "loads.hpp"
#include "perftests/timing.hpp"
#include "words.hpp"

namespace hipshot::load {
namespace {

// A step for each node, in an order that they may run in.
struct Built {
  perf::Graph graph = makeGraph();
  std::vector<Step> steps;
  std::vector<hipGraphNode_t> nodes;  // in the order of their destruction
};

hipGraphNode_t add(Built& built, const Words& words, hipGraph_t graph,
                   std::span<const hipGraphNode_t> after, const Step& step) {
  built.steps.push_back(step);
  return built.nodes.emplace_back(words.add(graph, after, step));
}

void makeChain(Built& built, const Words& words, unsigned size) {
  hipGraphNode_t last = nullptr;
  for (unsigned i = 0; i < size; ++i) {
    last = add(built, words, built.graph.get(), {&last, i == 0 ? 0U : 1U}, {0, 1, i});
  }
}

// One node, all the others after it, and one after those. The two hubs are destroyed last.
void makeFan(Built& built, const Words& words, unsigned size) {
  hipGraphNode_t hub = add(built, words, built.graph.get(), {}, {0, 1, 1});
  for (unsigned i = 1; i + 1 < size; ++i)
    add(built, words, built.graph.get(), {&hub, 1}, {i, 0, i});
  add(built, words, built.graph.get(), std::span(built.nodes).subspan(1), {0, size / 2, 1});
  std::ranges::rotate(built.nodes, built.nodes.begin() + 1);
}

// Each level is a kernel and then the next level. From the outside in, as adding a child copies it.
void makeNest(Built& built, const Words& words, unsigned depth) {
  const perf::Graph empty = makeGraph();
  hipGraph_t level = built.graph.get();
  for (unsigned i = 0; i < depth; ++i) {
    hipGraphNode_t kernel = add(built, words, level, {}, {0, 1, i});
    hipGraphNode_t child = nullptr;
    HIP_CALL(hipGraphAddChildGraphNode, &child, level, &kernel, 1, empty.get());
    HIP_CALL(hipGraphChildGraphNodeGetGraph, child, &level);
  }
}

void timeLife(const char* name, unsigned size, void (*make)(Built&, const Words&, unsigned)) {
  Words words(size + 1);
  const perf::Stream stream = perf::makeStream();
  fmt::print("{} of {}, ns for each:", name, size);
  const auto stage = [size](const char* what, const auto& work) {
    fmt::print(" {} {:.0f}", what, perf::timeOf(work) * 1000 / size);
  };

  Built built;
  perf::Graph clone;
  perf::Exec exec;
  stage("build", [&] { make(built, words, size); });
  stage("clone", [&] {
    hipGraph_t copy = nullptr;
    HIP_CALL(hipGraphClone, &copy, built.graph.get());
    clone.reset(copy);
  });
  stage("instantiate", [&] { exec = perf::instantiate(built.graph); });
  stage("update", [&] { update(exec, clone); });
  stage("launch", [&] { perf::launch(exec, stream); });
  for (const Step& step : built.steps) words.expect(step);
  words.check();
  stage("destroy node by node", [&] {
    for (hipGraphNode_t node : built.nodes) HIP_CALL(hipGraphDestroyNode, node);
  });
  stage("destroy whole", [&] {
    HIP_CALL(hipGraphDestroy, clone.release());
    HIP_CALL(hipGraphExecDestroy, exec.release());
  });
  fmt::print("\n");
}

}  // namespace

void buildLongChain(size_t shrink) {
  for (const size_t size : {100'000, 1'000'000}) timeLife("chain", size / shrink, makeChain);
}

void buildWideFan(size_t shrink) {
  for (const size_t size : {100'000, 1'000'000}) timeLife("fan", size / shrink, makeFan);
}

void nestDeeply(size_t /*shrink*/) {
  for (const unsigned depth : {1'000, 10'000}) timeLife("nest", depth, makeNest);
}

}  // namespace hipshot::load
