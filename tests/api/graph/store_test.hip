// The rules of graph templates.

#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "graphs.hpp"

using namespace test;

namespace {

hipError_t addEdges(hipGraph_t graph, const Nodes& from, const Nodes& to) {
  return hipGraphAddDependencies(graph, from.data(), to.data(), from.size());
}

hipError_t removeEdges(hipGraph_t graph, const Nodes& from, const Nodes& to) {
  return hipGraphRemoveDependencies(graph, from.data(), to.data(), from.size());
}

}  // namespace

TEST_CASE("a call with one bad edge changes nothing") {
  skipOnStock("crashes on some, and keeps the edges that came before others");
  const Graph graph = makeGraph();
  const Graph other = makeGraph();
  hipGraphNode_t a = addEmpty(graph);
  hipGraphNode_t b = addEmpty(graph, {a});
  hipGraphNode_t c = addEmpty(graph);
  hipGraphNode_t stranger = addEmpty(other);

  for (hipGraphNode_t bad : {hipGraphNode_t{}, a, b, c, stranger}) {
    CHECK(addEdges(graph, {a, a}, {c, bad}) == hipErrorInvalidValue);
    CHECK(removeEdges(graph, {a, a}, {b, bad}) == hipErrorInvalidValue);
  }
  for (hipGraphNode_t bad : {hipGraphNode_t{}, a, stranger}) {
    const Nodes dependencies = {a, bad};
    hipGraphNode_t added = nullptr;
    CHECK(hipGraphAddEmptyNode(&added, graph, dependencies.data(), 2) == hipErrorInvalidValue);
    CHECK(added == nullptr);
  }

  CHECK(nodesOf(graph) == Nodes{a, b, c});
  CHECK(rootsOf(graph) == Nodes{a, c});
  CHECK(edgeCountOf(graph) == 1);
  CHECK(dependenciesOf(b) == Nodes{a});
}

TEST_CASE("a destroyed node takes its edges and its handle with it") {
  const Digits digits;
  const Graph graph = makeGraph();
  hipGraphNode_t first = addDigit(graph, {}, digits, 1);
  hipGraphNode_t middle = addDigit(graph, {first}, digits, 2);
  hipGraphNode_t last = addDigit(graph, {middle}, digits, 3);
  REQUIRE_OK(hipGraphDestroyNode(middle));
  CHECK(nodesOf(graph) == Nodes{first, last});
  CHECK(rootsOf(graph) == Nodes{first, last});
  CHECK(edgeCountOf(graph) == 0);
  CHECK(hipGraphDestroyNode(middle) == hipErrorInvalidValue);

  REQUIRE_OK(addEdges(graph, {last}, {first}));
  run(graph);
  CHECK(digits.value() == inOrder({3, 1}));
}

TEST_CASE("queries copy what fits and null the rest") {
  const Graph graph = makeGraph();
  hipGraphNode_t a = addEmpty(graph);
  hipGraphNode_t b = addEmpty(graph, {a});
  hipGraphNode_t c = addEmpty(graph, {b, a});
  const size_t room = GENERATE(0, 1, 2, 3, 4);
  // The array has one place more than the query is told of, which must keep its value.
  const auto expect = [&](const auto& query, Nodes whole) {
    Nodes array(room + 1, a);
    size_t count = room;
    REQUIRE_OK(query(array.data(), &count));
    CHECK(count == std::min(room, whole.size()));
    whole.resize(room, nullptr);
    whole.push_back(a);
    CHECK(array == whole);
  };
  Nodes ignored(room + 1);
  expect([&](auto... rest) { return hipGraphGetNodes(graph, rest...); }, {a, b, c});
  expect([&](auto... rest) { return hipGraphGetRootNodes(graph, rest...); }, {a});
  expect([&](auto... rest) { return hipGraphNodeGetDependencies(c, rest...); }, {b, a});
  expect([&](auto... rest) { return hipGraphNodeGetDependentNodes(a, rest...); }, {b, c});
  expect([&](auto* from, auto* n) { return hipGraphGetEdges(graph, from, ignored.data(), n); },
         {a, a, b});
  expect([&](auto* to, auto* n) { return hipGraphGetEdges(graph, ignored.data(), to, n); },
         {b, c, c});
}

TEST_CASE("a cycle can be built and listed, but not instantiated") {
  skipOnStock("lists nodes in topological order, which a cycle has none of");
  const Graph graph = makeGraph();
  const Nodes nodes = {addEmpty(graph), addEmpty(graph)};
  REQUIRE_OK(addEdges(graph, nodes, {nodes[1], nodes[0]}));
  CHECK(nodesOf(graph) == nodes);
  hipGraphExec_t exec = nullptr;
  std::string log(100, '\0');
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, log.data(), log.size()) == hipErrorInvalidValue);
  CHECK(log.find("cycle") != std::string::npos);
}

TEST_CASE("stale handles, handles of another kind and nodes of another type are errors") {
  skipOnStock("follows most handles without checking them");
  const Graph graph = makeGraph();
  hipGraphNode_t empty = addEmpty(graph);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  std::vector<void*> wrong = {stream.get(), &wrong, reinterpret_cast<void*>(-1)};
  {
    const Graph gone = makeGraph();
    wrong.insert(wrong.end(), {gone.get(), addEmpty(gone), instantiate(gone).get()});
  }
  const Graph heir = makeGraph();  // It takes the slots of those that have gone.
  addEmpty(heir);
  const Exec heirExec = instantiate(heir);

  size_t count = 0;
  hipGraphNodeType type{};
  hipGraphNode_t added = nullptr;
  for (void* handle : wrong) {
    const auto asGraph = static_cast<hipGraph_t>(handle);
    const auto asNode = static_cast<hipGraphNode_t>(handle);
    const auto asExec = static_cast<hipGraphExec_t>(handle);
    CHECK(hipGraphGetNodes(asGraph, nullptr, &count) == hipErrorInvalidValue);
    CHECK(hipGraphAddChildGraphNode(&added, graph, nullptr, 0, asGraph) == hipErrorInvalidValue);
    CHECK(hipGraphDestroy(asGraph) == hipErrorIllegalState);
    CHECK(hipGraphNodeGetType(asNode, &type) == hipErrorInvalidValue);
    CHECK(hipGraphLaunch(asExec, stream) == hipErrorInvalidValue);
    CHECK(hipGraphExecDestroy(asExec) == hipErrorInvalidValue);
    CHECK(hipUserObjectRetain(static_cast<hipUserObject_t>(handle)) == hipErrorInvalidValue);
  }

  hipGraphNodeParams params{};
  const Event event = makeEvent();
  CHECK(hipGraphKernelNodeGetParams(empty, &params.kernel) == hipErrorInvalidValue);
  CHECK(hipGraphMemcpyNodeGetParams(empty, &params.memcpy.copyParams) == hipErrorInvalidValue);
  CHECK(hipGraphMemsetNodeGetParams(empty, &params.memset) == hipErrorInvalidValue);
  CHECK(hipGraphHostNodeGetParams(empty, &params.host) == hipErrorInvalidValue);
  CHECK(hipGraphKernelNodeCopyAttributes(empty, empty) == hipErrorInvalidValue);
  CHECK(hipGraphExecEventWaitNodeSetEvent(exec, empty, event) == hipErrorInvalidValue);
  CHECK(hipGraphDestroy(childOf(addChild(graph, {}, heir))) == hipErrorInvalidValue);
}

TEST_CASE("a chain or fan of 200,000 nodes is built, cloned and destroyed node by node") {
  skipOnStock("takes quadratic time");
  constexpr size_t kNodes = 200'000;
  const bool isChain = GENERATE(true, false);
  const Graph graph = makeGraph();
  Nodes nodes(kNodes);
  size_t failures = 0;
  const auto note = [&](hipError_t status) { failures += status != hipSuccess ? 1 : 0; };
  for (size_t i = 0; i < kNodes; ++i) {
    note(hipGraphAddEmptyNode(&nodes[i], graph, nullptr, 0));
    if (i != 0) note(hipGraphAddDependencies(graph, &nodes[isChain ? i - 1 : 0], &nodes[i], 1));
  }
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  Nodes copies(kNodes);
  for (size_t i = 0; i < kNodes; ++i) note(hipGraphNodeFindInClone(&copies[i], nodes[i], clone));
  for (size_t i = kNodes; i-- > 0;) note(hipGraphDestroyNode(nodes[i]));

  CHECK(failures == 0);
  CHECK(nodesOf(graph).empty());
  CHECK((nodesOf(clone) == copies));
  CHECK(edgeCountOf(clone) == kNodes - 1);
  CHECK(dependenciesOf(copies.back()) == Nodes{copies[isChain ? kNodes - 2 : 0]});
  run(clone);
}

TEST_CASE("children nested 1,000 deep are cloned and run in order") {
  const Digits digits;
  const Graph graph = makeGraph();
  const Graph empty = makeGraph();
  unsigned expected = 0;
  hipGraph_t level = graph;
  for (unsigned depth = 1; depth <= 1000; ++depth) {
    level = childOf(addChild(level, {addDigit(level, {}, digits, depth)}, empty));
    expected = withDigit(expected, depth);
  }
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  REQUIRE_OK(hipGraphDebugDotPrint(clone, "/dev/null", 0));
  run(clone);
  CHECK(digits.value() == expected);
}

TEST_CASE("threads that build separate graphs lose no node") {
  skipOnStock("numbers nodes without a lock, so it can lose some");
  constexpr unsigned kNodes = 300;
  const std::array<Digits, 4> digits;
  const std::array<Graph, 4> graphs = {makeGraph(), makeGraph(), makeGraph(), makeGraph()};
  {
    std::vector<std::jthread> builders;
    builders.reserve(graphs.size());
    for (size_t i = 0; i < graphs.size(); ++i) {
      builders.emplace_back([&, i] {
        hipGraphNode_t last = nullptr;
        for (unsigned digit = 0; digit < kNodes; ++digit) {
          const KernelParams launch(appendDigit, digits[i].address(), digit);
          std::ignore =
              hipGraphAddKernelNode(&last, graphs[i], &last, digit == 0 ? 0 : 1, &launch.params);
        }
      });
    }
  }
  unsigned expected = 0;
  for (unsigned digit = 0; digit < kNodes; ++digit) expected = withDigit(expected, digit);
  for (size_t i = 0; i < graphs.size(); ++i) {
    run(graphs[i]);
    CHECK(digits[i].value() == expected);
  }
}
