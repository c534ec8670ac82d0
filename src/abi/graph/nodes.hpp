// What the graph entry points share. Each kind of node converts its parameters to a NodeContent in
// one function, whose result goes to a new node, an existing one or an executable graph:
//
//   NewNode(result, graph, dependencies, count).add(contentOf(params));
//   setContent(nodeOf(node, type), contentOf(params));
//   ExecNode(exec, node, type).set(contentOf(params));

#pragma once

#include <mutex>
#include <span>

#include "abi/handles.hpp"
#include "graph/exec/exec.hpp"
#include "graph/store/capture.hpp"

namespace hipshot::abi {

inline graph::Graph& graphOf(hipGraph_t handle, hipError_t ifUnknown = hipErrorInvalidValue) {
  graph::Graph* graph = graph::Graph::find(handle);
  require(graph != nullptr, ifUnknown, "no graph has that handle");
  return *graph;
}

inline graph::Node& nodeOf(hipGraphNode_t handle) {
  graph::Node* node = graph::Node::find(handle);
  require(node != nullptr, "no node has that handle");
  return *node;
}

inline graph::Node& nodeOf(hipGraphNode_t handle, hipGraphNodeType type) {
  graph::Node& node = nodeOf(handle);
  require(node.type == type, "the node is of another type");
  return node;
}

inline graph::Exec& execOf(hipGraphExec_t handle) {
  graph::Exec* exec = graph::Exec::find(handle);
  require(exec != nullptr, "no executable graph has that handle");
  return *exec;
}

inline std::span<const hipGraphNode_t> nodeListOf(const hipGraphNode_t* nodes, size_t count) {
  require(nodes != nullptr || count == 0, "a list of nodes is null");
  require(count <= UINT32_MAX, "a list has more nodes than any graph");
  return {nodes, count};
}

// A graph whose shape a call reads or edits, perhaps while other threads capture into it.
class HeldGraph {
 public:
  explicit HeldGraph(graph::Graph& graph) : graph_(graph), pause_(graph::capture::pause(graph)) {}
  explicit HeldGraph(hipGraph_t handle) : HeldGraph(graphOf(handle)) {}

  graph::Graph& operator*() const { return graph_; }
  graph::Graph* operator->() const { return &graph_; }

 private:
  graph::Graph& graph_;
  std::unique_lock<FastMutex> pause_;
};

struct NodeContent {
  hipGraphNodeType type;
  Ref<const work::Work> work;
  graph::NodeNotes::Description description = {};
};

// The arguments that every hipGraphAdd*Node begins with.
class NewNode {
 public:
  NewNode(hipGraphNode_t* result, hipGraph_t graph, const hipGraphNode_t* dependencies,
          size_t count)
      : result_(deref(result)),
        graph_(graphOf(graph)),
        dependencies_(nodeListOf(dependencies, count)) {}

  graph::Graph& graph() const { return graph_; }

  graph::Node& add(NodeContent&& content) const;
  void addChild(hipGraph_t child) const;
  void addConditional(hipConditionalNodeParams& params) const;

 private:
  hipGraphNode_t& result_;
  graph::Graph& graph_;
  std::span<const hipGraphNode_t> dependencies_;
};

// `content` is of the node's type.
void setContent(graph::Node& node, NodeContent&& content);

// Makes them if need be.
graph::NodeNotes& notesOf(graph::Node& node);

// Null unless the node was last given its work in such words.
template <class Words>
const Words* descriptionOf(const graph::Node& node) {
  return node.notes ? std::get_if<Words>(&node.notes->description) : nullptr;
}

// What a getter may point the program to, which `fill` brings up to date if the node has changed.
// Any number of threads may read a graph, so getters take turns here.
template <class Fill>
graph::NodeNotes::Lent& lend(graph::Node& node, Fill fill) {
  static constinit std::mutex turn;
  const std::scoped_lock lock(turn);
  graph::NodeNotes::Lent& lent = notesOf(node).lent;
  if (!lent.isCurrent) fill(lent);
  lent.isCurrent = true;
  return lent;
}

// A node of a template, as it stands in an executable graph.
struct ExecNode {
  ExecNode(hipGraphExec_t exec, const graph::Node& node)
      : exec(execOf(exec)), vertex(this->exec.vertexOf(node)) {}
  ExecNode(hipGraphExec_t exec, hipGraphNode_t node, hipGraphNodeType type)
      : ExecNode(exec, nodeOf(node, type)) {}

  // `content` is of the node's type, which is not a kernel.
  void set(NodeContent&& content) const { exec.setWork(vertex, *content.work); }

  graph::Exec& exec;
  const graph::Vertex vertex;
};

}  // namespace hipshot::abi
