#include "graph/store/graph.hpp"

#include <algorithm>
#include <mutex>

#include "base/handle_table.hpp"
#include "pool/graph_heap.hpp"

namespace hipshot::graph {
namespace {

constinit HandleTable<Graph, hipGraph_t, HandleKind::Graph> graphHandles;
constinit HandleTable<Node, hipGraphNode_t, HandleKind::Node> nodeHandles;

// Guards every graph's `allConditions_`, since different threads may change the graphs within one.
constinit std::mutex conditionsLock;

template <class T>
bool hasDuplicates(std::span<const T> items) {
  constexpr size_t kWorthSorting = 16;
  if (items.size() < kWorthSorting) {
    for (size_t i = 1; i < items.size(); ++i) {
      if (std::ranges::count(items.first(i), items[i]) != 0) return true;
    }
    return false;
  }
  std::vector<T> sorted(items.begin(), items.end());
  std::ranges::sort(sorted);
  return std::ranges::adjacent_find(sorted) != sorted.end();
}

// Throws unless `graph` may have a node for this allocation or free, and notes that it has.
void admitMemoryNode(const Graph& graph, const work::Operation& operation) {
  require(graph.parent() == nullptr, hipErrorNotSupported,
          "a child graph cannot allocate or free memory");
  const auto lock = pool::GraphHeap::get().lock();
  if (const auto* allocate = std::get_if<work::Allocate>(&operation)) {
    allocate->buffer->allocatingGraph = graph.handle();
    return;
  }
  pool::GraphBuffer& buffer = *std::get<work::Free>(operation).buffer;
  std::erase_if(buffer.freeingGraphs, [&](hipGraph_t other) {
    require(other != graph.handle() && other != buffer.allocatingGraph,
            "that memory has a free node already");
    return Graph::find(other) == nullptr;
  });
  buffer.freeingGraphs.push_back(graph.handle());
}

}  // namespace

Node* Node::find(hipGraphNode_t handle) { return nodeHandles.find(handle); }

Graph* Graph::find(hipGraph_t handle) { return graphHandles.find(handle); }

OwnedGraph Graph::create() {
  OwnedGraph graph(new Graph);
  graph->outermost_ = graph->handle_ = graphHandles.insert(graph.get());
  return graph;
}

void DestroyGraph::operator()(Graph* graph) const noexcept {
  const auto destroyLater = [&graph](Graph* owned) {
    if (owned != nullptr) owned->nextToDestroy_ = std::exchange(graph->nextToDestroy_, owned);
  };
  while (graph != nullptr) {
    destroyLater(graph->nextBody_);
    if (graph->handle_ != nullptr) graphHandles.erase(graph->handle_);
    if (!graph->conditions_.empty()) graph->withdrawConditions();
    nodeHandles.eraseAll(graph->nodes_, [](const Node& node) { return node.handle; });
    for (Node* node = graph->nodes_.first(); node != nullptr;) {
      destroyLater(node->child);
      std::destroy_at(std::exchange(node, node->siblings.next));
    }
    delete std::exchange(graph, graph->nextToDestroy_);
  }
}

Node& Graph::member(hipGraphNode_t handle) const {
  Node* node = Node::find(handle);
  require(node != nullptr, "no node has that handle");
  require(node->graph == this, "the node belongs to another graph");
  return *node;
}

Node& Graph::addNode(hipGraphNodeType type, Ref<const work::Work> work,
                     std::span<const hipGraphNode_t> dependencies) {
  for (hipGraphNode_t dependency : dependencies) member(dependency);
  require(!hasDuplicates(dependencies), "a dependency is given twice");
  require(nextSerial_ != UINT32_MAX, hipErrorOutOfMemory, "the graph has had too many nodes");
  edgePool_.reserve(dependencies.size());
  if (type == hipGraphNodeTypeMemAlloc || type == hipGraphNodeTypeMemFree) [[unlikely]] {
    admitMemoryNode(*this, work->operation());
    hasMemoryNodes_ = true;
  }
  Node& node = createNode(type, std::move(work), nextSerial_);
  for (hipGraphNode_t dependency : dependencies) link(*Node::find(dependency), node);
  return node;
}

Node& Graph::createNode(hipGraphNodeType type, Ref<const work::Work> work, uint32_t serial) {
  Node& node = nodePool_.create();
  try {
    node.handle = nodeHandles.insert(&node);
  } catch (...) {
    nodePool_.destroy(node);
    throw;
  }
  node.graph = this;
  node.type = type;
  node.slot = freeSlots_.empty() ? nodes_.size() : freeSlots_.back();
  if (!freeSlots_.empty()) freeSlots_.pop_back();
  node.serial = serial;
  nextSerial_ = serial + 1;
  node.work = std::move(work);
  nodes_.insert(node);
  ++rootCount_;
  return node;
}

Node& Graph::addChildNode(const Graph& child, std::span<const hipGraphNode_t> dependencies) {
  OwnedGraph copy = child.cloneWithin(this);
  Node& node = addNode(hipGraphNodeTypeGraph, nullptr, dependencies);
  adopt(node, std::move(copy));
  return node;
}

void Graph::replaceChild(Node& node, const Graph& child) { adopt(node, child.cloneWithin(this)); }

void Graph::adopt(Node& node, OwnedGraph child) {
  for (Graph* body = child.get(); body != nullptr; body = body->nextBody_) body->parent_ = &node;
  const OwnedGraph replaced(std::exchange(node.child, child.release()));
}

// Returns the first, which owns the rest.
OwnedGraph Graph::createBodies(size_t count) const {
  OwnedGraph first;
  while (count-- > 0) {
    OwnedGraph body = create();
    body->outermost_ = outermost_;
    body->nextBody_ = first.release();
    first = std::move(body);
  }
  return first;
}

Node& Graph::addConditionalNode(uint64_t condition, work::Conditional::Kind kind,
                                uint32_t bodyCount, std::span<const hipGraphNode_t> dependencies) {
  HeldCondition& held = conditionWith(condition);
  require(Node::find(held.node) == nullptr, "the conditional handle has a node already");
  OwnedGraph bodies = createBodies(bodyCount);
  Node& node = addNode(hipGraphNodeTypeConditional,
                       work::Work::create(work::Conditional{held.condition.get(), kind, bodyCount}),
                       dependencies);
  adopt(node, std::move(bodies));
  held.node = node.handle;
  return node;
}

void Graph::addCondition(Ref<channel::Condition> condition) {
  const uint64_t handle = condition->handle();
  std::list<HeldCondition> added = {{std::move(condition)}};
  const std::scoped_lock lock(conditionsLock);
  added.front().entry = find(outermost_)->allConditions_.emplace(handle, &added.front());
  conditions_.splice(conditions_.end(), added);
}

Graph::HeldCondition& Graph::conditionWith(uint64_t handle) const {
  const std::scoped_lock lock(conditionsLock);
  const ConditionsByHandle& all = find(outermost_)->allConditions_;
  const auto found = all.find(handle);
  require(found != all.end(), "the conditional handle is not one of this graph's");
  return *found->second;
}

void Graph::withdrawConditions() noexcept {
  Graph* outermost = find(outermost_);
  if (outermost == nullptr) return;
  const std::scoped_lock lock(conditionsLock);
  for (const HeldCondition& held : conditions_) outermost->allConditions_.erase(held.entry);
}

void Graph::destroyNode(Node& node) {
  require(!hasMemoryNodes_, hipErrorNotSupported, "a graph with memory nodes cannot lose a node");
  freeSlots_.push_back(node.slot);
  while (Edge* edge = node.incoming.first()) unlink(*edge);
  while (Edge* edge = node.outgoing.first()) unlink(*edge);
  --rootCount_;
  nodes_.remove(node);
  nodeHandles.erase(node.handle);
  const OwnedGraph child(node.child);
  nodePool_.destroy(node);
}

void Graph::addEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to) {
  for (size_t i = 0; i < from.size(); ++i) {
    require(&member(from[i]) != &member(to[i]), "a node cannot depend on itself");
  }
  edgePool_.reserve(from.size());
  // Linking as we go also finds an edge that is given twice.
  for (size_t i = 0; i < from.size(); ++i) {
    if (findEdge(member(from[i]), member(to[i])) != nullptr) {
      while (i-- > 0) unlink(*findEdge(member(from[i]), member(to[i])));
      fail(hipErrorInvalidValue, "the edge exists already");
    }
    link(member(from[i]), member(to[i]));
  }
}

void Graph::removeEdges(std::span<const hipGraphNode_t> from, std::span<const hipGraphNode_t> to) {
  require(!hasMemoryNodes_, hipErrorNotSupported, "a graph with memory nodes cannot lose an edge");
  std::vector<Edge*> edges(from.size());
  for (size_t i = 0; i < from.size(); ++i) {
    edges[i] = findEdge(member(from[i]), member(to[i]));
    require(edges[i] != nullptr, "there is no such edge");
  }
  require(!hasDuplicates<Edge*>(edges), "an edge is given twice");
  for (Edge* edge : edges) unlink(*edge);
}

// Searches the shorter of the two lists, so that a fan of any width costs one step.
Edge* Graph::findEdge(const Node& from, const Node& to) {
  if (from.outgoing.size() < to.incoming.size()) {
    return std::ranges::find(from.outgoing, &to, &Edge::to).item;
  }
  return std::ranges::find(to.incoming, &from, &Edge::from).item;
}

void Graph::link(Node& from, Node& to) {
  Edge& edge = edgePool_.create();
  edge.from = &from;
  edge.to = &to;
  if (to.incoming.empty()) --rootCount_;
  from.outgoing.insert(edge);
  to.incoming.insert(edge);
  ++edgeCount_;
}

void Graph::unlink(Edge& edge) {
  edge.from->outgoing.remove(edge);
  edge.to->incoming.remove(edge);
  if (edge.to->incoming.empty()) ++rootCount_;
  --edgeCount_;
  edgePool_.destroy(edge);
}

// The clone is for a node of `outer`, unless that is null.
OwnedGraph Graph::cloneWithin(const Graph* outer) const {
  require(!hasMemoryNodes_, hipErrorNotSupported,
          "a graph with memory nodes cannot be cloned or nested");
  OwnedGraph root = outer != nullptr ? outer->createBodies(1) : create();
  std::vector<std::pair<Graph*, const Graph*>> pending = {{root.get(), this}};
  while (!pending.empty()) {
    const auto [copy, original] = pending.back();
    pending.pop_back();
    copy->copyNodesFrom(*original);
    Node* copied = copy->nodes_.first();
    for (const Node& node : original->nodes_) {
      if (node.child != nullptr) {
        const auto* conditional = node.operation<work::Conditional>();
        adopt(*copied, copy->createBodies(conditional != nullptr ? conditional->bodyCount : 1));
      }
      Graph* bodyCopy = copied->child;
      for (const Graph* body = node.child; body != nullptr; body = body->nextBody_) {
        pending.emplace_back(std::exchange(bodyCopy, bodyCopy->nextBody_), body);
      }
      copied = copied->siblings.next;
    }
  }
  return root;
}

// All but their child graphs.
void Graph::copyNodesFrom(const Graph& original) {
  original_ = original.handle_;
  userObjects = original.userObjects;
  for (const HeldCondition& held : original.conditions_) addCondition(held.condition);
  copies_.reserve(original.nodes_.size());
  std::vector<Node*> copyInSlot(original.slotCount());
  for (const Node& node : original.nodes_) {
    Node& copy = createNode(node.type, node.work, node.serial);
    copy.isFromSideStream = node.isFromSideStream;
    if (node.notes) copy.notes = std::make_unique<NodeNotes>(*node.notes);
    copies_.push_back({node.serial, copy.handle});
    copyInSlot[node.slot] = &copy;
  }
  for (const Node& node : original.nodes_) {
    for (const Edge& edge : node.incoming) {
      link(*copyInSlot[edge.from->slot], *copyInSlot[node.slot]);
    }
  }
}

Node* Graph::findCopyOf(const Node& original) const {
  if (original.graph->handle_ != original_) return nullptr;
  const auto copy = std::ranges::lower_bound(copies_, original.serial, {}, &CopiedNode::serial);
  const bool wasCopied = copy != copies_.end() && copy->serial == original.serial;
  return wasCopied ? Node::find(copy->handle) : nullptr;
}

}  // namespace hipshot::graph
