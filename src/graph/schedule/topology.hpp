// A graph and its children, flattened into arrays that owe nothing to the template.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "base/recycler.hpp"
#include "graph/store/graph.hpp"

namespace hipshot::graph {

// Each node is a vertex. Each graph, child or not, also has an entry that its roots depend on, and
// an exit that depends on its leaves. A child's entry is the child node itself, and what depended
// on that node depends on the exit. So the edges stay as many as the templates have.
//
// The bodies of a conditional node form a chain: the node is the entry of the first, and each exit
// is the entry of the next. One more graph, without nodes, ends the chain. Its exit is where the
// paths merge, and what depended on the node depends on that.
using Vertex = uint32_t;

class Topology {
 public:
  static constexpr size_t kMaxVertices = size_t{1} << 28;

  // What a vertex is that stands for no node.
  enum class Bound : uint8_t { None, Exit, BodyExit, LoopExit, Merge };

  // One graph. Its nodes are the vertices from `firstNode` up to `exit`, in order of creation.
  struct Subgraph {
    hipGraph_t graph;  // null for a merge
    Vertex owner;      // the child or conditional node, if it has one
    Vertex entry;
    Vertex firstNode;
    Vertex exit;
    uint32_t vertexCount;  // with its entry, its exit and all within its children
    Bound exitBound;
    bool isInBody;  // of a conditional node, however deep
  };

  // `nodes` receives the node of each vertex, or null.
  Topology(const Graph& graph, GraphVector<const Node*>& nodes);

  size_t size() const { return traits_.size(); }
  size_t edgeCount() const { return dependencies_.size(); }
  // Each vertex but the entry has a dependency, so with no more edges than that, nothing forks.
  bool isChain() const { return edgeCount() + 1 == size(); }
  // Whether each vertex depends on the one before it, and on no other.
  bool isChainInOrder() const {
    Vertex previous = 0;
    return isChain() &&
           std::ranges::all_of(dependencies_, [&](Vertex vertex) { return vertex == previous++; });
  }
  const Subgraph& root() const { return subgraphs_.front(); }
  std::span<const Subgraph> subgraphs() const { return subgraphs_; }
  // Of the graph within a child node's vertex.
  const Subgraph& subgraphOf(Vertex child) const;

  std::span<const Vertex> dependenciesOf(Vertex vertex) const {
    return {dependencies_.data() + firstDependency_[vertex],
            dependencies_.data() + firstDependency_[vertex + 1]};
  }

  // hipGraphNodeTypeGraph for those that stand for no node.
  hipGraphNodeType typeOf(Vertex vertex) const {
    return static_cast<hipGraphNodeType>(traits_[vertex].type);
  }
  Bound boundOf(Vertex vertex) const { return traits_[vertex].bound; }
  bool isInBody(Vertex vertex) const { return traits_[vertex].isInBody; }
  // Whether any of its graphs has a conditional node or handle.
  bool hasConditions() const { return hasConditions_; }

  // Nothing if the node was not in the graph when it was flattened.
  std::optional<Vertex> vertexOf(const Node& node) const;

 private:
  struct Traits {
    uint8_t type;
    Bound bound : 3;
    bool isInBody : 1;
  };

  void add(Traits traits);
  void addSubgraph(size_t index, GraphVector<const Node*>& nodes);
  Vertex addSubgraphsOf(const Node& node, Vertex vertex, bool isInBody);
  void keepSerials(std::span<const Node* const> nodes);

  GraphVector<Traits> traits_;
  // Empty unless a graph has lost nodes: until then a node's serial is its position.
  GraphVector<uint32_t> serials_;
  GraphVector<uint32_t> firstDependency_;
  GraphVector<Vertex> dependencies_;
  GraphVector<Subgraph> subgraphs_;  // by owner
  GraphVector<uint32_t> subgraphsByGraph_;
  bool hasConditions_ = false;
  bool hasLostNodes_ = false;
};

// Why a graph cannot stand in for another.
struct Mismatch {
  hipGraphExecUpdateResult reason;
  std::optional<Vertex> vertex;  // in the newer graph
};

// Pairs each vertex of `newer` with one in a subgraph of `older`, by CUDA's rule: leaves in order
// of creation, then the dependencies of each pair in the order given.
std::optional<Mismatch> pairVertices(const Topology& older, const Topology::Subgraph& subgraph,
                                     const Topology& newer, GraphVector<Vertex>& olderOf);

}  // namespace hipshot::graph
