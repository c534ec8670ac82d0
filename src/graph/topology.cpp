#include "graph/topology.hpp"

#include <algorithm>
#include <numeric>

namespace hipshot::graph {
namespace {

Topology::Scope makeScope(const Graph& graph, Vertex entry, Vertex firstNode) {
  const size_t nodes = graph.nodes().size();
  require(firstNode + nodes < Topology::kMaxVertices, hipErrorOutOfMemory,
          "the graph has too many nodes");
  return {graph.handle(), entry, firstNode, static_cast<Vertex>(firstNode + nodes),
          static_cast<uint32_t>(nodes + 2)};
}

}  // namespace

Topology::Topology(const Graph& graph, GraphVector<const Node*>& nodes) {
  const size_t expected = graph.nodes().size() + 2;
  nodes.reserve(expected);
  types_.reserve(expected);
  serials_.reserve(expected);
  firstDependency_.reserve(expected + 1);
  dependencies_.reserve(graph.edgeCount() + graph.rootCount() + 1);

  firstDependency_.push_back(0);
  nodes.push_back(nullptr);
  add(hipGraphNodeTypeGraph, 0);
  scopes_.push_back(makeScope(graph, 0, 1));
  for (size_t index = 0; index < scopes_.size(); ++index) {
    addScope(index, index == 0 ? graph : *nodes[scopes_[index].entry]->child, nodes);
  }
  require(dependencies_.size() <= UINT32_MAX, hipErrorOutOfMemory, "the graph has too many edges");
  if (scopes_.size() == 1) return;

  // Children come after their parents, and in the parents' order.
  for (size_t child = scopes_.size() - 1, parent = child; child > 0; --child) {
    while (scopes_[parent].firstNode > scopes_[child].entry) --parent;
    scopes_[parent].vertexCount += scopes_[child].vertexCount - 1;
  }
  scopesByGraph_.resize(scopes_.size());
  std::iota(scopesByGraph_.begin(), scopesByGraph_.end(), 0);
  std::ranges::sort(scopesByGraph_, {}, [this](uint32_t index) { return scopes_[index].graph; });
}

// Ends the vertex whose dependencies have just been appended.
void Topology::add(hipGraphNodeType type, uint32_t serial) {
  types_.push_back(type);
  serials_.push_back(serial);
  firstDependency_.push_back(dependencies_.size());
}

void Topology::addScope(size_t index, const Graph& graph, GraphVector<const Node*>& nodes) {
  const Scope scope = scopes_[index];
  GraphVector<Vertex> endInSlot(graph.slotCount());  // what stands for the node's completion
  for (const Node& node : graph.nodes()) {
    const auto vertex = static_cast<Vertex>(nodes.size());
    nodes.push_back(&node);
    if (node.child != nullptr) {
      scopes_.push_back(makeScope(*node.child, vertex, scopes_.back().exit + 1));
    }
    endInSlot[node.slot] = node.child != nullptr ? scopes_.back().exit : vertex;
  }

  const std::span members = std::span(nodes).subspan(scope.firstNode);
  for (const Node* node : members) {
    if (node->incoming.empty()) dependencies_.push_back(scope.entry);
    for (const Edge& edge : node->incoming) dependencies_.push_back(endInSlot[edge.from->slot]);
    add(node->type, node->serial);
  }

  if (members.empty()) dependencies_.push_back(scope.entry);
  for (const Node* node : members) {
    if (node->outgoing.empty()) dependencies_.push_back(endInSlot[node->slot]);
  }
  nodes.push_back(nullptr);
  add(hipGraphNodeTypeCount, 0);
}

const Topology::Scope& Topology::scopeOf(Vertex child) const {
  return *std::ranges::lower_bound(scopes_, child, {}, &Scope::entry);
}

std::optional<Vertex> Topology::vertexOf(const Node& node) const {
  const hipGraph_t graph = node.graph->handle();  // NOLINT(misc-misplaced-const)
  const Scope* scope = &root();
  if (scope->graph != graph) {
    const auto found = std::ranges::lower_bound(scopesByGraph_, graph, {},
                                                [this](uint32_t i) { return scopes_[i].graph; });
    if (found == scopesByGraph_.end() || scopes_[*found].graph != graph) return std::nullopt;
    scope = &scopes_[*found];
  }
  const std::span serials(serials_.data() + scope->firstNode, serials_.data() + scope->exit);
  // Serials are positions until a node is destroyed.
  const bool isInPlace = node.serial < serials.size() && serials[node.serial] == node.serial;
  const size_t position =
      isInPlace ? node.serial : std::ranges::lower_bound(serials, node.serial) - serials.begin();
  if (position == serials.size() || serials[position] != node.serial) return std::nullopt;
  return scope->firstNode + position;
}

std::optional<Mismatch> pairVertices(const Topology& older, const Topology::Scope& scope,
                                     const Topology& newer, GraphVector<Vertex>& olderOf) {
  constexpr auto kChanged = hipGraphExecUpdateErrorTopologyChanged;
  constexpr Vertex kUnpaired = UINT32_MAX;
  if (newer.size() != scope.vertexCount) return Mismatch{kChanged};

  olderOf.assign(newer.size(), kUnpaired);
  olderOf[newer.root().entry] = scope.entry;
  olderOf[newer.root().exit] = scope.exit;
  GraphVector<Vertex> paired;
  paired.reserve(newer.size());
  paired.push_back(newer.root().exit);
  for (size_t next = 0; next < paired.size(); ++next) {
    const Vertex vertex = paired[next];
    const Vertex counterpart = olderOf[vertex];
    if (counterpart == scope.entry) return Mismatch{kChanged, vertex};
    if (newer.typeOf(vertex) != older.typeOf(counterpart)) {
      return Mismatch{hipGraphExecUpdateErrorNodeTypeChanged, vertex};
    }
    const std::span ours = newer.dependenciesOf(vertex);
    const std::span theirs = older.dependenciesOf(counterpart);
    if (ours.size() != theirs.size()) return Mismatch{kChanged, vertex};
    for (size_t i = 0; i < ours.size(); ++i) {
      if (olderOf[ours[i]] == kUnpaired) {
        olderOf[ours[i]] = theirs[i];
        paired.push_back(ours[i]);
      }
      if (olderOf[ours[i]] != theirs[i]) return Mismatch{kChanged, vertex};
    }
  }
  // The walk reaches all of the older scope, so with equal counts no two share a counterpart. It
  // misses vertices of the newer graph only if they lead into a cycle.
  if (paired.size() + 1 != newer.size()) return Mismatch{kChanged};
  return std::nullopt;
}

}  // namespace hipshot::graph
