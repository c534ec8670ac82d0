// The template store.

#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "channel/condition.hpp"
#include "graph/store/node.hpp"
#include "graph/store/pool.hpp"
#include "graph/store/user_object.hpp"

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
  // The child or conditional node that owns it, if one does, and the next body of that node.
  const Node* parent() const { return parent_; }
  const Graph* nextBody() const { return nextBody_; }

  const IntrusiveList<Node, &Node::siblings>& nodes() const { return nodes_; }
  size_t edgeCount() const { return edgeCount_; }
  size_t rootCount() const { return rootCount_; }
  // If so, it cannot be cloned or nested, and loses no node or edge.
  bool hasMemoryNodes() const { return hasMemoryNodes_; }
  size_t slotCount() const { return nodes_.size() + freeSlots_.size(); }

  Node& addNode(hipGraphNodeType type, Ref<const work::Work> work,
                std::span<const hipGraphNode_t> dependencies);
  // The node owns a clone of `child`.
  Node& addChildNode(const Graph& child, std::span<const hipGraphNode_t> dependencies);
  void replaceChild(Node& node, const Graph& child);
  // The node owns that many empty bodies.
  Node& addConditionalNode(uint64_t condition, work::Conditional::Kind kind, uint32_t bodyCount,
                           std::span<const hipGraphNode_t> dependencies);
  void destroyNode(Node& node);

  struct HeldCondition;
  using ConditionsByHandle = std::multimap<uint64_t, HeldCondition*>;
  struct HeldCondition {
    Ref<channel::Condition> condition;
    ConditionsByHandle::iterator entry;  // in the outermost graph
    hipGraphNode_t node = nullptr;       // the last that was made for it
  };
  // Those made for this graph. Any graph with the same outermost one may have their nodes.
  const std::list<HeldCondition>& conditions() const { return conditions_; }
  void addCondition(Ref<channel::Condition> condition);

  // The spans are equally long.
  void addEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to);
  void removeEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to);

  // Throws unless the handle is one of this graph's nodes.
  Node& member(hipGraphNode_t handle) const;

  OwnedGraph clone() const { return cloneWithin(nullptr); }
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
  static void* operator new(size_t bytes) { return recycler::allocate(bytes); }
  static void operator delete(void* graph) { recycler::free(graph, sizeof(Graph)); }

  Node& createNode(hipGraphNodeType type, Ref<const work::Work> work, uint32_t serial);
  static void adopt(Node& node, OwnedGraph child);
  OwnedGraph createBodies(size_t count) const;
  OwnedGraph cloneWithin(const Graph* outer) const;
  HeldCondition& conditionWith(uint64_t handle) const;
  void withdrawConditions() noexcept;
  void copyNodesFrom(const Graph& original);
  static Edge* findEdge(const Node& from, const Node& to);
  void link(Node& from, Node& to);
  void unlink(Edge& edge);

  hipGraph_t handle_ = nullptr;
  hipGraph_t outermost_ = nullptr;  // a handle, since that graph is destroyed first
  const Node* parent_ = nullptr;
  Graph* nextBody_ = nullptr;  // owned
  IntrusiveList<Node, &Node::siblings> nodes_;
  Pool<Node> nodePool_;
  Pool<Edge> edgePool_;
  std::vector<uint32_t> freeSlots_;
  uint32_t nextSerial_ = 0;
  size_t edgeCount_ = 0;
  size_t rootCount_ = 0;
  bool hasMemoryNodes_ = false;
  std::list<HeldCondition> conditions_;
  ConditionsByHandle allConditions_;  // of an outermost graph and all within it

  hipGraph_t original_ = nullptr;   // of a clone
  std::vector<CopiedNode> copies_;  // of a clone, by serial

  Graph* nextToDestroy_ = nullptr;
};

}  // namespace hipshot::graph
