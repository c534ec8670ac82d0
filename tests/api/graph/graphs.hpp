// What the graph tests share.

#pragma once

#include "../runtime/digits.hpp"

namespace test {

using Nodes = std::vector<hipGraphNode_t>;

// The whole answer of a query such as hipGraphGetNodes.
template <class Handle>
Nodes listOf(hipError_t (*query)(Handle, hipGraphNode_t*, size_t*),
             std::type_identity_t<Handle> handle) {
  size_t count = 0;
  REQUIRE_OK(query(handle, nullptr, &count));
  Nodes nodes(count);
  if (count != 0) REQUIRE_OK(query(handle, nodes.data(), &count));
  return nodes;
}

inline Nodes nodesOf(hipGraph_t graph) { return listOf(hipGraphGetNodes, graph); }
inline Nodes rootsOf(hipGraph_t graph) { return listOf(hipGraphGetRootNodes, graph); }
inline Nodes dependenciesOf(hipGraphNode_t node) {
  return listOf(hipGraphNodeGetDependencies, node);
}

inline size_t edgeCountOf(hipGraph_t graph) {
  size_t count = 0;
  REQUIRE_OK(hipGraphGetEdges(graph, nullptr, nullptr, &count));
  return count;
}

inline hipGraphNodeType typeOf(hipGraphNode_t node) {
  hipGraphNodeType type = hipGraphNodeTypeCount;
  REQUIRE_OK(hipGraphNodeGetType(node, &type));
  return type;
}

inline hipGraphNode_t addChild(hipGraph_t graph, const Nodes& dependencies, hipGraph_t child) {
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(
      hipGraphAddChildGraphNode(&node, graph, dependencies.data(), dependencies.size(), child));
  return node;
}

inline hipGraph_t childOf(hipGraphNode_t node) {
  hipGraph_t child = nullptr;
  REQUIRE_OK(hipGraphChildGraphNodeGetGraph(node, &child));
  return child;
}

inline hipGraphNode_t addDigit(hipGraph_t graph, const Nodes& dependencies, const Digits& digits,
                               unsigned digit) {
  return addKernel(graph, dependencies, appendDigit, digits.address(), digit);
}

// A graph of one kernel node.
inline Graph digitGraph(const Digits& digits, unsigned digit) {
  Graph graph = makeGraph();
  addDigit(graph, {}, digits, digit);
  return graph;
}

inline void run(hipGraph_t graph) { launchAndWait(instantiate(graph)); }

inline Graph endCapture(hipStream_t stream) {
  Graph graph;
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  return graph;
}

inline hipGraphExecUpdateResult update(hipGraphExec_t exec, hipGraph_t graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result = hipGraphExecUpdateError;
  const hipError_t status = hipGraphExecUpdate(exec, graph, &culprit, &result);
  REQUIRE(status ==
          (result == hipGraphExecUpdateSuccess ? hipSuccess : hipErrorGraphExecUpdateFailure));
  return result;
}

}  // namespace test
