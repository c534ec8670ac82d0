#include "graph/schedule/topology.hpp"

#include <algorithm>
#include <numeric>

namespace hipshot::graph {
namespace {

using Bound = Topology::Bound;

// `graph` may be null.
Topology::Subgraph makeSubgraph(const Graph* graph, Vertex owner, Vertex entry, Vertex firstNode,
                                Bound exitBound, bool isInBody) {
  const size_t nodes = graph != nullptr ? graph->nodes().size() : 0;
  require(firstNode + nodes < Topology::kMaxVertices, hipErrorOutOfMemory,
          "the graph has too many nodes");
  return {.graph = graph != nullptr ? graph->handle() : nullptr,
          .owner = owner,
          .entry = entry,
          .firstNode = firstNode,
          .exit = static_cast<Vertex>(firstNode + nodes),
          .vertexCount = static_cast<uint32_t>(nodes + 2),
          .exitBound = exitBound,
          .isInBody = isInBody};
}

}  // namespace

Topology::Topology(const Graph& graph, GraphVector<const Node*>& nodes) {
  const size_t expected = graph.nodes().size() + 2;
  nodes.reserve(expected);
  traits_.reserve(expected);
  firstDependency_.reserve(expected + 1);
  dependencies_.reserve(graph.edgeCount() + graph.rootCount() + 1);

  firstDependency_.push_back(0);
  nodes.push_back(nullptr);
  add({hipGraphNodeTypeGraph});
  subgraphs_.push_back(makeSubgraph(&graph, 0, 0, 1, Bound::Exit, false));
  for (size_t index = 0; index < subgraphs_.size(); ++index) addSubgraph(index, nodes);
  require(dependencies_.size() <= UINT32_MAX, hipErrorOutOfMemory, "the graph has too many edges");
  if (hasLostNodes_) keepSerials(nodes);
  if (subgraphs_.size() == 1) return;

  // Children come after their parents, and in the parents' order.
  for (size_t child = subgraphs_.size() - 1, parent = child; child > 0; --child) {
    while (subgraphs_[parent].firstNode > subgraphs_[child].owner) --parent;
    subgraphs_[parent].vertexCount += subgraphs_[child].vertexCount - 1;
  }
  subgraphsByGraph_.resize(subgraphs_.size());
  std::iota(subgraphsByGraph_.begin(), subgraphsByGraph_.end(), 0);
  std::ranges::sort(subgraphsByGraph_, {},
                    [this](uint32_t index) { return subgraphs_[index].graph; });
}

// Ends the vertex whose dependencies have just been appended.
void Topology::add(Traits traits) {
  traits_.push_back(traits);
  firstDependency_.push_back(dependencies_.size());
}

void Topology::addSubgraph(size_t index, GraphVector<const Node*>& nodes) {
  const Subgraph subgraph = subgraphs_[index];
  const Graph* graph = Graph::find(subgraph.graph);
  // What stands for each node's completion.
  GraphVector<Vertex> endInSlot(graph != nullptr ? graph->slotCount() : 0);
  if (graph != nullptr) {
    hasConditions_ |= !graph->conditions().empty();
    for (const Node& node : graph->nodes()) {
      const auto vertex = static_cast<Vertex>(nodes.size());
      nodes.push_back(&node);
      endInSlot[node.slot] =
          node.child != nullptr ? addSubgraphsOf(node, vertex, subgraph.isInBody) : vertex;
    }
  }

  const std::span members = std::span(nodes).subspan(subgraph.firstNode);
  for (const Node* node : members) {
    if (node->incoming.empty()) dependencies_.push_back(subgraph.entry);
    for (const Edge& edge : node->incoming) dependencies_.push_back(endInSlot[edge.from->slot]);
    add(Traits{static_cast<uint8_t>(node->type), Bound::None, subgraph.isInBody});
  }
  hasLostNodes_ |= !members.empty() && members.back()->serial + 1 != members.size();

  if (members.empty()) dependencies_.push_back(subgraph.entry);
  for (const Node* node : members) {
    if (node->outgoing.empty()) dependencies_.push_back(endInSlot[node->slot]);
  }
  nodes.push_back(nullptr);
  add(Traits{hipGraphNodeTypeGraph, subgraph.exitBound});
}

// Makes room for the graphs within a node, and returns the vertex that stands for its completion.
Vertex Topology::addSubgraphsOf(const Node& node, Vertex vertex, bool isInBody) {
  Vertex entry = vertex;
  const auto chain = [&](const Graph* graph, Bound bound) {
    const bool isBody = bound != Bound::Exit;
    subgraphs_.push_back(
        makeSubgraph(graph, vertex, entry, subgraphs_.back().exit + 1, bound, isInBody || isBody));
    return entry = subgraphs_.back().exit;
  };
  const auto* conditional = node.operation<work::Conditional>();
  if (conditional == nullptr) return chain(node.child, Bound::Exit);

  hasConditions_ = true;
  const bool loops = conditional->kind == work::Conditional::Kind::While;
  for (const Graph* body = node.child; body != nullptr; body = body->nextBody()) {
    chain(body, loops ? Bound::LoopExit : Bound::BodyExit);
  }
  return chain(nullptr, Bound::Merge);
}

void Topology::keepSerials(std::span<const Node* const> nodes) {
  serials_.reserve(nodes.size());
  for (const Node* node : nodes) serials_.push_back(node != nullptr ? node->serial : 0);
}

const Topology::Subgraph& Topology::subgraphOf(Vertex child) const {
  return *std::ranges::lower_bound(subgraphs_, child, {}, &Subgraph::owner);
}

std::optional<Vertex> Topology::vertexOf(const Node& node) const {
  const hipGraph_t graph = node.graph->handle();  // NOLINT(misc-misplaced-const)
  const Subgraph* subgraph = &root();
  if (subgraph->graph != graph) {
    const auto found = std::ranges::lower_bound(subgraphsByGraph_, graph, {},
                                                [this](uint32_t i) { return subgraphs_[i].graph; });
    if (found == subgraphsByGraph_.end() || subgraphs_[*found].graph != graph) return std::nullopt;
    subgraph = &subgraphs_[*found];
  }
  if (!hasLostNodes_) {
    const bool wasThere = node.serial < subgraph->exit - subgraph->firstNode;
    return wasThere ? std::optional(subgraph->firstNode + node.serial) : std::nullopt;
  }
  const std::span serials(serials_.data() + subgraph->firstNode, serials_.data() + subgraph->exit);
  const size_t position = std::ranges::lower_bound(serials, node.serial) - serials.begin();
  if (position == serials.size() || serials[position] != node.serial) return std::nullopt;
  return subgraph->firstNode + position;
}

std::optional<Mismatch> pairVertices(const Topology& older, const Topology::Subgraph& subgraph,
                                     const Topology& newer, GraphVector<Vertex>& olderOf) {
  constexpr auto kChanged = hipGraphExecUpdateErrorTopologyChanged;
  constexpr Vertex kUnpaired = UINT32_MAX;
  if (newer.size() != subgraph.vertexCount) return Mismatch{kChanged};

  olderOf.assign(newer.size(), kUnpaired);
  olderOf[newer.root().entry] = subgraph.entry;
  olderOf[newer.root().exit] = subgraph.exit;
  GraphVector<Vertex> paired;
  paired.reserve(newer.size());
  paired.push_back(newer.root().exit);
  for (size_t next = 0; next < paired.size(); ++next) {
    const Vertex vertex = paired[next];
    const Vertex counterpart = olderOf[vertex];
    if (counterpart == subgraph.entry) return Mismatch{kChanged, vertex};
    if (newer.typeOf(vertex) != older.typeOf(counterpart) ||
        newer.boundOf(vertex) != older.boundOf(counterpart)) {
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
  // The walk reaches all of the older subgraph, so with equal counts no two share a counterpart. It
  // misses vertices of the newer graph only if they lead into a cycle.
  if (paired.size() + 1 != newer.size()) return Mismatch{kChanged};
  return std::nullopt;
}

}  // namespace hipshot::graph
