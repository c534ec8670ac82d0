// Batches of value operations as nodes, the calls that take any type of node, and their closest
// kin. Stock has most of them only since 6.4.

#include <catch2/generators/catch_generators.hpp>

#include "graphs.hpp"

using namespace test;

namespace {

hipStreamBatchMemOpParams writeOf(unsigned* address, unsigned value) {
  hipStreamBatchMemOpParams operation{.pad = {}};
  operation.writeValue.operation = hipStreamMemOpWriteValue32;
  operation.writeValue.address = address;
  operation.writeValue.value = value;
  return operation;
}

}  // namespace

TEST_CASE("a batch node copies its operations, and can be edited") {
  skipOnStock("7.2 wants a context, and keeps no copy of the operations");
  const Digits digits;
  hipStreamBatchMemOpParams operation = writeOf(digits.address(), 1);
  hipBatchMemOpNodeParams params = {.count = 1, .paramArray = &operation};
  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddBatchMemOpNode(&node, graph, nullptr, 0, &params));
  CHECK(typeOf(node) == hipGraphNodeTypeBatchMemOp);
  addDigit(graph, {node}, digits, 5);
  operation.writeValue.value = 2;
  const Exec exec = instantiate(graph);
  launchAndWait(exec);
  CHECK(digits.value() == inOrder({1, 5}));

  REQUIRE_OK(hipGraphExecBatchMemOpNodeSetParams(exec, node, &params));
  launchAndWait(exec);
  CHECK(digits.value() == inOrder({2, 5}));

  REQUIRE_OK(hipGraphBatchMemOpNodeGetParams(node, &params));
  REQUIRE(params.count == 1);
  CHECK(params.paramArray[0].writeValue.value == 1);
  params.paramArray[0].writeValue.value = 3;
  REQUIRE_OK(hipGraphBatchMemOpNodeSetParams(node, &params));
  run(graph);
  CHECK(digits.value() == inOrder({3, 5}));
}

TEST_CASE("a captured batch is one node") {
  skipOnStock("7.2 refuses every batch in a stream");
  const Digits first;
  const Digits second;
  std::array operations = {writeOf(first.address(), 1), writeOf(second.address(), 2)};
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipStreamBatchMemOp(stream, operations.size(), operations.data(), 0));
  const Graph graph = endCapture(stream);
  operations = {};
  CHECK(nodesOf(graph).size() == 1);
  CHECK(first.value() == 0);
  run(graph);
  CHECK(first.value() == 1);
  CHECK(second.value() == 2);
}

TEST_CASE("external records and waits are captured as nodes") {
  const Digits digits;
  const Event awaited = makeEvent();
  const Event recorded = makeEvent();
  const Stream ahead = makeStream();
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipStreamWaitEvent(stream, awaited, hipEventWaitExternal));
  digits.append(stream, 2);
  REQUIRE_OK(hipEventRecordWithFlags(recorded, stream, hipEventRecordExternal));
  const Exec exec = instantiate(endCapture(stream));

  Gate gate(ahead);
  digits.append(ahead, 1);
  REQUIRE_OK(hipEventRecord(awaited, ahead));
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  CHECK(hipEventQuery(recorded) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipEventSynchronize(recorded));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("the generic calls add and set nodes, and refuse another type's parameters") {
  const Digits digits;
  const std::array<KernelParams<unsigned*, unsigned>, 3> launches = {
      KernelParams(appendDigit, digits.address(), 1),
      KernelParams(appendDigit, digits.address(), 2),
      KernelParams(appendDigit, digits.address(), 3)};
  const std::array children = {digitGraph(digits, 1), digitGraph(digits, 2), digitGraph(digits, 3)};
  std::array<hipGraphNodeParams, 3> params{};
  const bool isChild = GENERATE(false, true);
  if (isChild) skipOnStock("7.2 goes on launching an exec's old child");
  for (size_t i = 0; i < params.size(); ++i) {
    if (isChild) {
      params[i] = {.type = hipGraphNodeTypeGraph, .graph = {children[i]}};
    } else {
      params[i] = {.type = hipGraphNodeTypeKernel, .kernel = launches[i].params};
    }
  }

  const Graph graph = makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddNode(&node, graph, nullptr, 0, params.data()));
  const Exec exec = instantiate(graph);
  launchAndWait(exec);
  REQUIRE_OK(hipGraphExecNodeSetParams(exec, node, &params[1]));
  REQUIRE_OK(hipGraphNodeSetParams(node, &params[2]));
  hipGraphNodeParams other = {.type = hipGraphNodeTypeHost, .host = {[](void*) {}, nullptr}};
  CHECK(hipGraphNodeSetParams(node, &other) == hipErrorInvalidValue);
  CHECK(hipGraphExecNodeSetParams(exec, node, &other) == hipErrorInvalidValue);
  launchAndWait(exec);
  run(graph);
  CHECK(digits.value() == inOrder({1, 2, 3}));
}

TEST_CASE("an exec keeps its flags") {
  constexpr unsigned long long kFlags = hipGraphInstantiateFlagAutoFreeOnLaunch;
  Exec exec;
  REQUIRE_OK(hipGraphInstantiateWithFlags(exec.out(), makeGraph(), kFlags));
  unsigned long long flags = 0;
  REQUIRE_OK(hipGraphExecGetFlags(exec, &flags));
  CHECK(flags == kFlags);
}
