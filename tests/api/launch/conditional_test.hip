// Conditional nodes and the publisher kernel. CMakeLists.txt runs these both ways.

#include <unistd.h>

#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>

#include "../graph/graphs.hpp"
#include "chain.hpp"
#include "conditionals.hpp"

using namespace test;
using Handle = hipGraphConditionalHandle;

namespace {

constexpr auto kIf = hipGraphCondTypeIf;
constexpr auto kWhile = hipGraphCondTypeWhile;
constexpr auto kSwitch = hipGraphCondTypeSwitch;

bool publishesOnDevice() {
  const char* way = std::getenv("HIPSHOT_PUBLISH");
  return way != nullptr && std::string(way) == "device";
}

__global__ void setCondition(Handle handle, unsigned value) {
  hipGraphSetConditional(handle, value);
}

__global__ void countToMultiple(unsigned* count, unsigned step, Handle handle) {
  hipGraphSetConditional(handle, ++*count % step != 0);
}

__global__ void repeatWhileZero(const unsigned* flag, Handle handle) {
  hipGraphSetConditional(handle, __atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0);
}

// Each launch adds `rounds` to the count, in a loop.
Graph loopGraph(unsigned* count, unsigned rounds) {
  Graph graph = makeGraph();
  const Handle handle = makeCondition(graph, 1);
  addKernel(addConditional(graph, {}, handle, kWhile).bodies[0], {}, countToMultiple, count, rounds,
            handle);
  return graph;
}

// Body n appends the digit n + 1, and a node after them all appends 9.
Graph choiceGraph(const Digits& digits, hipGraphConditionalNodeType type, unsigned size,
                  unsigned value) {
  Graph graph = makeGraph();
  const Conditional choice = addConditional(graph, {}, makeCondition(graph, value), type, size);
  for (unsigned body = 0; body < size; ++body) addDigit(choice.bodies[body], {}, digits, body + 1);
  addDigit(graph, {choice.node}, digits, 9);
  return graph;
}

hipError_t tryToAdd(hipGraph_t graph, hipGraphNodeParams params) {
  hipGraphNode_t node = nullptr;
  return hipGraphAddNode(&node, graph, nullptr, 0, &params);
}

hipError_t tryToInstantiate(hipGraph_t graph) {
  Exec exec;
  return hipGraphInstantiate(exec.out(), graph, nullptr, nullptr, 0);
}

}  // namespace

TEST_CASE("a program can ask whether it has conditional nodes") {
  std::ignore = hipGetLastError();  // ROCm 7 keeps an earlier case's.
  CHECK(hipshotHasConditionalNodes() == (runsOnStock() ? 0 : 1));
  const Graph graph = makeGraph();
  Handle handle = 0;
  CHECK(hipGraphConditionalHandleCreate(&handle, graph) ==
        (runsOnStock() ? hipErrorNotSupported : hipSuccess));
  CHECK(hipGetLastError() == hipSuccess);
}

TEST_CASE("IF and SWITCH nodes run the body that the value picks", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const auto [type, size, value, digit] =
      GENERATE(table<hipGraphConditionalNodeType, unsigned, unsigned, unsigned>({
          {kIf, 1, 0, 0},
          {kIf, 1, 7, 1},
          {kIf, 2, 0, 2},
          {kIf, 2, ~0U, 1},
          {kSwitch, 3, 0, 1},
          {kSwitch, 3, 2, 3},
          {kSwitch, 3, 3, 0},
          {kSwitch, 3, ~0U, 0},
      }));
  const Digits digits;
  run(choiceGraph(digits, type, size, value));
  CHECK(digits.value() == inOrder({digit, 9}));
}

TEST_CASE("only a handle with the flag gets its default at each launch", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const unsigned flags = GENERATE(0U, unsigned{hipGraphCondAssignDefault});
  const Digits digits;
  const Graph graph = makeGraph();
  Handle handle = 0;
  REQUIRE_OK(hipGraphConditionalHandleCreate(&handle, graph, 1, flags));
  const Conditional choice = addConditional(graph, {}, handle, kIf);
  addDigit(choice.bodies[0], {}, digits, 1);
  addKernel(graph, {choice.node}, setCondition, handle, 0);
  const Exec exec = instantiate(graph);
  launchAndWait(exec);
  launchAndWait(exec);
  CHECK(digits.value() == (flags != 0 ? inOrder({1, 1}) : inOrder({1})));
}

TEST_CASE("a launch does not wait for a loop, and later work does", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const Digits flag;
  const Digits elsewhere;
  const Digits digits;
  const Graph graph = makeGraph();
  const Handle handle = makeCondition(graph, 1);
  const Conditional loop = addConditional(graph, {}, handle, kWhile);
  addKernel(loop.bodies[0], {}, repeatWhileZero, flag.address(), handle);
  addDigit(graph, {loop.node}, digits, 1);
  Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  digits.append(stream, 2);
  REQUIRE_OK(hipGraphExecDestroy(exec.release()));

  // With more streams than queues, one shares the loop's.
  if (!publishesOnDevice()) {
    std::vector<Stream> others;
    while (others.size() < 5) others.push_back(makeStream());
    for (const Stream& other : others) {
      elsewhere.append(other, 3);
      REQUIRE_OK(hipStreamSynchronize(other));
    }
    CHECK(elsewhere.value() == inOrder({3, 3, 3, 3, 3}));
  }
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(digits.value() == 0);
  __atomic_store_n(flag.address(), 1, __ATOMIC_RELEASE);
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("a loop costs one more packet a round, and on the device no interrupt", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  constexpr unsigned kRounds = 1000;
  const DeviceArray<unsigned> count;
  const Exec exec = instantiate(loopGraph(count.data(), kRounds));
  const Stream stream = makeStream();
  REQUIRE_OK(hipGraphUpload(exec, stream));
  const HipshotEmulatorCounters counted = countDuring([&] {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(count.read()[0] == kRounds);
  // One dispatch assigns the default. The loop is tested once more than it runs.
  constexpr unsigned kTests = kRounds + 1;
  if (publishesOnDevice()) {
    CHECK(dispatchesOf(counted) == 1 + kRounds + 1 + kTests);
    CHECK(counted.barriers == 2);
    CHECK(counted.interrupts == 0);
  } else {
    CHECK(dispatchesOf(counted) == 1 + kRounds);
    CHECK(counted.barriers == kTests + 1);
    CHECK(counted.interrupts == kTests);
  }
}

TEST_CASE("the device publishes a long chain for one kernel in each half ring", "[publishing]") {
  if (!publishesOnDevice()) SKIP("the host publishes");
  requireDefaultRings();
  const auto [length, kernels] =
      GENERATE(table<unsigned, unsigned>({{64, 0}, {65, 1}, {8192, 1}, {20'000, 3}}));
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addChain(graph, value.data(), length);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  const HipshotEmulatorCounters counted = countDuring([&] {
    for (int launch = 0; launch < 2; ++launch) REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(value.read()[0] == afterChain(0, length, 2));
  CHECK(dispatchesOf(counted) == uint64_t{2} * (length + kernels));
  CHECK(counted.barriers == (kernels == 0 ? 0 : 2));
}

TEST_CASE("loops run on streams of any priority, and through a profiler",
          "[publishing][intercepted]") {
  skipOnStock(kHasNoConditionals);
  const DeviceArray<unsigned> count;
  const Exec exec = instantiate(loopGraph(count.data(), 20));
  std::vector<Stream> streams(3);
  for (int priority = -1; priority <= 1; ++priority) {
    Stream& stream = streams[priority + 1];
    REQUIRE_OK(hipStreamCreateWithPriority(stream.out(), hipStreamNonBlocking, priority));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
  }
  REQUIRE_OK(hipStreamSynchronize(streams.back()));
  CHECK(count.read()[0] == 60);
}

TEST_CASE("clones and execs that share a handle take turns", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const DeviceArray<unsigned> count;
  Graph graph = loopGraph(count.data(), 7);
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  const Graph parent = makeGraph();
  addChild(parent, {}, graph);
  const std::array execs = {instantiate(graph), instantiate(graph), instantiate(clone),
                            instantiate(parent)};
  REQUIRE_OK(hipGraphDestroy(graph.release()));
  const std::array streams = {makeStream(), makeStream(), makeStream(), makeStream()};
  for (size_t launch = 0; launch < 12; ++launch) {
    REQUIRE_OK(hipGraphLaunch(execs[launch % 4], streams[launch % 4]));
  }
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(count.read()[0] == 12 * 7);
}

TEST_CASE("a conditional node can be added to a capture, and its body captured", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const DeviceArray<unsigned> count;
  const Stream stream = makeStream();
  const Stream inner = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  digits.append(stream, 1);
  hipStreamCaptureStatus status{};
  hipGraph_t graph = nullptr;
  const hipGraphNode_t* frontier = nullptr;
  size_t size = 0;
  REQUIRE_OK(hipStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, &frontier, &size));
  const Handle handle = makeCondition(graph, 1);
  Conditional loop = addConditional(graph, {frontier, frontier + size}, handle, kWhile);
  REQUIRE_OK(
      hipStreamUpdateCaptureDependencies(stream, &loop.node, 1, hipStreamSetCaptureDependencies));

  REQUIRE_OK(hipStreamBeginCaptureToGraph(inner, loop.bodies[0], nullptr, nullptr, 0,
                                          hipStreamCaptureModeGlobal));
  digits.append(inner, 2);
  countToMultiple<<<1, 1, 0, inner>>>(count.data(), 3, handle);
  hipGraph_t body = nullptr;
  REQUIRE_OK(hipStreamEndCapture(inner, &body));
  digits.append(stream, 3);
  run(endCapture(stream));
  CHECK(digits.value() == inOrder({1, 2, 2, 2, 3}));
}

TEST_CASE("the calls around a capture take CUDA's forms", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  digits.append(stream, 1);
  hipStreamCaptureStatus status{};
  hipGraph_t captured = nullptr;
  const hipGraphNode_t* frontier = nullptr;
  size_t size = 0;
  if (GENERATE(12, 13) == 12) {
    REQUIRE_OK(hipStreamGetCaptureInfo(stream, &status, nullptr, &captured, &frontier, &size));
  } else {
    REQUIRE_OK(
        hipStreamGetCaptureInfo(stream, &status, nullptr, &captured, &frontier, nullptr, &size));
  }
  hipGraphNodeParams params = conditionalParams(makeCondition(captured, 1), kIf, 1);
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddNode(&node, captured, frontier, nullptr, size, &params));
  REQUIRE_OK(hipStreamUpdateCaptureDependencies(stream, &node, nullptr, 1,
                                                hipStreamSetCaptureDependencies));
  digits.append(stream, 3);
  // A graph that only the capture has must not be lost.
  CHECK(hipStreamEndCapture(stream, nullptr) == hipErrorInvalidValue);
  const Graph graph = endCapture(stream);
  CHECK(dependenciesOf(node).size() == 1);

  REQUIRE_OK(hipStreamBeginCaptureToGraph(stream, params.conditional.phGraph_out[0], nullptr,
                                          nullptr, 0, hipStreamCaptureModeGlobal));
  digits.append(stream, 2);
  REQUIRE_OK(hipStreamEndCapture(stream, nullptr));
  run(graph);
  CHECK(digits.value() == inOrder({1, 2, 3}));
}

TEST_CASE("a launch waits for a pageable copy beside a loop, but not for the loop") {
  skipOnStock(kHasNoConditionals);
  const Digits flag;
  const Digits digits;
  unsigned pageable = 0;
  const Graph graph = makeGraph();
  const Handle handle = makeCondition(graph, 1);
  addKernel(addConditional(graph, {}, handle, kWhile).bodies[0], {}, repeatWhileZero,
            flag.address(), handle);
  hipGraphNode_t digit = addDigit(graph, {}, digits, 7);
  hipGraphNode_t copy = nullptr;
  REQUIRE_OK(hipGraphAddMemcpyNode1D(&copy, graph, &digit, 1, &pageable, digits.address(),
                                     sizeof pageable, hipMemcpyDefault));
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  CHECK(pageable == 7);
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  __atomic_store_n(flag.address(), 1, __ATOMIC_RELEASE);
  REQUIRE_OK(hipStreamSynchronize(stream));
}

TEST_CASE("a body's handles go with it") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const Graph graph = makeGraph();
  const Handle outer = makeCondition(graph, 1);
  const auto build = [&](unsigned digit) {
    const Conditional choice = addConditional(graph, {}, outer, kIf);
    const Handle inner = makeCondition(choice.bodies[0], 1);
    addDigit(addConditional(choice.bodies[0], {}, inner, kIf).bodies[0], {}, digits, digit);
    return std::pair(choice.node, inner);
  };
  const auto [first, stale] = build(1);
  REQUIRE_OK(hipGraphDestroyNode(first));
  CHECK(tryToAdd(graph, conditionalParams(stale, kIf, 1)) == hipErrorInvalidValue);
  build(2);
  run(graph);
  CHECK(digits.value() == 2);
}

TEST_CASE("a child graph brings its handles along, and takes them away") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const Graph child = makeGraph();
  const Handle handle = makeCondition(child, 1);
  const Graph graph = makeGraph();
  hipGraphNode_t twin = addChild(graph, {}, child);
  hipGraphNode_t node = addChild(graph, {}, child);
  REQUIRE_OK(hipGraphDestroyNode(twin));
  const Conditional choice = addConditional(childOf(node), {}, handle, kIf);
  addDigit(choice.bodies[0], {}, digits, 4);
  run(graph);
  CHECK(digits.value() == 4);

  REQUIRE_OK(hipGraphDestroyNode(node));
  CHECK(tryToAdd(graph, conditionalParams(handle, kIf, 1)) == hipErrorInvalidValue);
}

TEST_CASE("a cycle through a conditional node, or within its body, is refused") {
  skipOnStock(kHasNoConditionals);
  const Graph graph = makeGraph();
  const Conditional loop = addConditional(graph, {}, makeCondition(graph, 0), kWhile);
  const bool isWithin = GENERATE(false, true);
  hipGraph_t cyclic = isWithin ? loop.bodies[0] : hipGraph_t{graph};
  hipGraphNode_t first = isWithin ? addEmpty(cyclic, {}) : loop.node;
  hipGraphNode_t second = addEmpty(cyclic, {first});
  addEmpty(cyclic, {});
  CHECK(tryToInstantiate(graph) == hipSuccess);
  REQUIRE_OK(hipGraphAddDependencies(cyclic, &second, &first, 1));
  CHECK(tryToInstantiate(graph) == hipErrorInvalidValue);
}

TEST_CASE("two threads can fill two bodies with conditional nodes") {
  skipOnStock(kHasNoConditionals);
  constexpr unsigned kNodes = 2000;
  const Graph graph = makeGraph();
  const Conditional choice = addConditional(graph, {}, makeCondition(graph, 0), kIf, 2);
  const auto fill = [](hipGraph_t body) {
    Handle handle = 0;
    for (unsigned count = 0; count < kNodes; ++count) {
      if (hipGraphConditionalHandleCreate(&handle, body) != hipSuccess) return;
      if (tryToAdd(body, conditionalParams(handle, kIf, 1)) != hipSuccess) return;
    }
  };
  std::thread other(fill, choice.bodies[1]);
  fill(choice.bodies[0]);
  other.join();
  for (hipGraph_t body : choice.bodies) CHECK(nodesOf(body).size() == kNodes);
}

TEST_CASE("conditional nodes nest a thousand deep", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const Graph graph = makeGraph();
  hipGraph_t innermost = graph;
  for (int depth = 0; depth < 1000; ++depth) {
    innermost = addConditional(innermost, {}, makeCondition(graph, 1), kIf).bodies[0];
  }
  addDigit(innermost, {}, digits, 5);
  Graph clone;
  REQUIRE_OK(hipGraphClone(clone.out(), graph));
  run(clone);
  CHECK(digits.value() == 5);
}

// A walk to the outermost graph at each level would take minutes.
TEST_CASE("adding a conditional node costs the same at any depth") {
  skipOnStock(kHasNoConditionals);
  const Graph graph = makeGraph();
  hipGraph_t innermost = graph;
  for (int depth = 0; depth < 100'000; ++depth) {
    innermost = addConditional(innermost, {}, makeCondition(innermost, 1), kIf).bodies[0];
  }
  addConditional(innermost, {}, makeCondition(graph, 1), kIf);
  CHECK(nodesOf(innermost).size() == 1);
}

TEST_CASE("an update takes new handles and defaults, but no other type or size", "[publishing]") {
  skipOnStock(kHasNoConditionals);
  const Digits digits;
  const Exec exec = instantiate(choiceGraph(digits, kSwitch, 2, 0));
  launchAndWait(exec);
  CHECK(update(exec, choiceGraph(digits, kSwitch, 2, 1)) == hipGraphExecUpdateSuccess);
  CHECK(update(exec, choiceGraph(digits, kIf, 2, 1)) == hipGraphExecUpdateErrorNotSupported);
  CHECK(update(exec, choiceGraph(digits, kSwitch, 3, 0)) == hipGraphExecUpdateErrorTopologyChanged);
  launchAndWait(exec);
  CHECK(digits.value() == inOrder({1, 9, 2, 9}));
}

TEST_CASE("a wrong handle, type or size is refused, and leaves the graph as it was") {
  skipOnStock(kHasNoConditionals);
  const Graph graph = makeGraph();
  const Graph other = makeGraph();
  const Handle handle = makeCondition(graph, 0);
  const Handle stale = makeCondition(makeGraph(), 0);
  Handle unmade = 0;
  CHECK(hipGraphConditionalHandleCreate(nullptr, graph) == hipErrorInvalidValue);
  CHECK(hipGraphConditionalHandleCreate(&unmade, nullptr) == hipErrorInvalidValue);
  CHECK(hipGraphConditionalHandleCreate(&unmade, graph, 0, 2) == hipErrorInvalidValue);
  for (const hipGraphNodeParams& params :
       {conditionalParams(0, kIf, 1), conditionalParams(stale, kIf, 1),
        conditionalParams(makeCondition(other, 0), kIf, 1), conditionalParams(handle, kIf, 0),
        conditionalParams(handle, kIf, 3), conditionalParams(handle, kWhile, 2),
        conditionalParams(handle, kSwitch, 0), conditionalParams(handle, kSwitch, ~0U),
        conditionalParams(handle, static_cast<hipGraphConditionalNodeType>(3), 1)}) {
    CHECK(tryToAdd(graph, params) == hipErrorInvalidValue);
  }
  CHECK(nodesOf(graph).empty());
  CHECK(tryToInstantiate(graph) == hipErrorInvalidValue);  // The handle has no node.

  const Conditional choice = addConditional(graph, {}, handle, kIf);
  hipGraphNodeParams params = conditionalParams(handle, kIf, 1);
  CHECK(typeOf(choice.node) == hipGraphNodeTypeConditional);
  CHECK(tryToAdd(graph, params) == hipErrorInvalidValue);
  CHECK(hipGraphExecNodeSetParams(instantiate(graph), choice.node, &params) ==
        hipErrorNotSupported);
  CHECK(hipGraphDestroy(choice.bodies[0]) == hipErrorInvalidValue);
  CHECK(tryToInstantiate(graph) == hipSuccess);

  const Graph twice = makeGraph();
  addChild(twice, {addChild(twice, {}, graph)}, graph);
  CHECK(tryToInstantiate(twice) == hipErrorInvalidValue);

  REQUIRE_OK(hipGraphDestroyNode(choice.node));
  CHECK(tryToAdd(choice.bodies[0], {hipGraphNodeTypeEmpty}) == hipErrorInvalidValue);
  CHECK(tryToAdd(graph, params) == hipSuccess);
}

TEST_CASE("a body takes no host or event node and no pageable copy, however it gets one") {
  skipOnStock(kHasNoConditionals);
  const DeviceArray<unsigned> words(2);
  unsigned pageable = 0;
  const Event event = makeEvent();
  const auto copyTo = [&](hipGraph_t graph, void* to) {
    hipGraphNode_t node = nullptr;
    REQUIRE_OK(hipGraphAddMemcpyNode1D(&node, graph, nullptr, 0, to, words.data(), sizeof pageable,
                                       hipMemcpyDefault));
    return node;
  };
  const Graph graph = makeGraph();
  hipGraph_t body = addConditional(graph, {}, makeCondition(graph, 1), kIf).bodies[0];
  hipGraphNode_t copy = copyTo(body, words.data() + 1);
  const Graph inner = makeGraph();
  copyTo(inner, words.data() + 1);
  hipGraphNode_t child = addChild(body, {copy}, inner);
  const Exec exec = instantiate(graph);

  const Graph forbidden = makeGraph();
  copyTo(forbidden, &pageable);
  CHECK(hipGraphExecChildGraphNodeSetParams(exec, child, forbidden) == hipErrorInvalidValue);
  CHECK(hipGraphExecMemcpyNodeSetParams1D(exec, copy, &pageable, words.data(), sizeof pageable,
                                          hipMemcpyDefault) == hipErrorInvalidValue);
  launchAndWait(exec);

  hipGraphNodeParams params{};
  SECTION("a host node") {
    params = {.type = hipGraphNodeTypeHost, .host = {[](void*) {}}};
  }
  SECTION("a record") { params = {.type = hipGraphNodeTypeEventRecord, .eventRecord = {event}}; }
  SECTION("a wait") { params = {.type = hipGraphNodeTypeWaitEvent, .eventWait = {event}}; }
  SECTION("a child") { params = {.type = hipGraphNodeTypeGraph, .graph = {forbidden}}; }
  REQUIRE_OK(tryToAdd(body, params));
  CHECK(tryToInstantiate(graph) == hipErrorInvalidValue);
}

TEST_CASE("DOT output shows a conditional node and each of its bodies") {
  skipOnStock(kHasNoConditionals);
  using Catch::Matchers::ContainsSubstring;
  const Digits digits;
  const auto path = std::filesystem::temp_directory_path() /
                    ("hipshot-conditional-" + std::to_string(getpid()) + ".dot");
  REQUIRE_OK(hipGraphDebugDotPrint(choiceGraph(digits, kSwitch, 2, 1), path.c_str(),
                                   hipGraphDebugDotFlagsVerbose));
  std::string dot;
  std::getline(std::ifstream(path), dot, '\0');
  std::filesystem::remove(path);
  CHECK_THAT(dot, ContainsSubstring("CONDITIONAL\\nSWITCH") &&
                      ContainsSubstring("default 1\\ngraph_1\\ngraph_2") &&
                      ContainsSubstring("graph_2_node_0 [shape=octagon"));
}
