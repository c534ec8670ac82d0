// The template store.

#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "graph/node.hpp"
#include "graph/pool.hpp"
#include "graph/user_object.hpp"

namespace hipshot::graph {

struct DestroyGraph {
  void operator()(Graph* graph) const noexcept;
};

// Destroying it kills the handles of the graph, its nodes and their children.
using OwnedGraph = std::unique_ptr<Graph, DestroyGraph>;

// Nodes and the edges between them. It may have cycles, which instantiation refuses.
//
// Invariants: an edge joins two different nodes of this graph, and is the only one from the first
//             to the second. A call that throws has changed nothing.
// Cost:       nothing recurses, and nothing is quadratic.
// Threading:  one thread may change it, or any number read it.
class Graph {
 public:
  static OwnedGraph create();
  static Graph* find(hipGraph_t handle);

  hipGraph_t handle() const { return handle_; }
  // The child node that owns it, if one does.
  const Node* parent() const { return parent_; }

  const IntrusiveList<Node, &Node::siblings>& nodes() const { return nodes_; }
  size_t edgeCount() const { return edgeCount_; }
  size_t rootCount() const { return rootCount_; }
  // If so, it cannot be cloned or nested, and loses no node or edge.
  bool hasMemoryNodes() const { return hasMemoryNodes_; }
  size_t slotCount() const { return nodes_.size() + freeSlots_.size(); }

  Node& addNode(hipGraphNodeType type, Ref<const stream::Work> work,
                std::span<const hipGraphNode_t> dependencies);
  // The node owns a clone of `child`.
  Node& addChildNode(const Graph& child, std::span<const hipGraphNode_t> dependencies);
  void replaceChild(Node& node, const Graph& child);
  void destroyNode(Node& node);

  // The spans are equally long.
  void addEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to);
  void removeEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to);

  // Throws unless the handle is one of this graph's nodes.
  Node& member(hipGraphNode_t handle) const;

  OwnedGraph clone() const;
  // The live copy of `original` in this clone of its graph, or null.
  Node* findCopyOf(const Node& original) const;

  UserObjects userObjects;
  std::atomic<uint32_t> captures = 0;  // in progress, into it

 private:
  friend DestroyGraph;

  struct CopiedNode {
    uint32_t serial;
    hipGraphNode_t handle;
  };

  Graph() = default;
  ~Graph() = default;

  Node& createNode(hipGraphNodeType type, Ref<const stream::Work> work, uint32_t serial);
  static void adopt(Node& node, OwnedGraph child);
  void copyNodesFrom(const Graph& original);
  static Edge* findEdge(const Node& from, const Node& to);
  void link(Node& from, Node& to);
  void unlink(Edge& edge);

  hipGraph_t handle_ = nullptr;
  const Node* parent_ = nullptr;
  IntrusiveList<Node, &Node::siblings> nodes_;
  Pool<Node> nodePool_;
  Pool<Edge> edgePool_;
  std::vector<uint32_t> freeSlots_;
  uint32_t nextSerial_ = 0;
  size_t edgeCount_ = 0;
  size_t rootCount_ = 0;
  bool hasMemoryNodes_ = false;

  hipGraph_t original_ = nullptr;   // of a clone
  std::vector<CopiedNode> copies_;  // of a clone, by serial

  Graph* nextToDestroy_ = nullptr;
};

}  // namespace hipshot::graph
