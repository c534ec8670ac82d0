// A graph and its children, flattened into arrays that owe nothing to the template.

#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "base/recycler.hpp"
#include "graph/graph.hpp"

namespace hipshot::graph {

// Each node is a vertex. Each graph, child or not, also has an entry that its roots depend on, and
// an exit that depends on its leaves. A child's entry is the child node itself, and what depended
// on that node depends on the exit. So the edges stay as many as the templates have.
using Vertex = uint32_t;

class Topology {
 public:
  static constexpr size_t kMaxVertices = size_t{1} << 28;

  // One graph. Its nodes are the vertices from `firstNode` up to `exit`, in order of creation.
  struct Scope {
    hipGraph_t graph;
    Vertex entry;
    Vertex firstNode;
    Vertex exit;
    uint32_t vertexCount;  // with its entry, its exit and all within its children
  };

  // `nodes` receives the node of each vertex, or null.
  Topology(const Graph& graph, GraphVector<const Node*>& nodes);

  size_t size() const { return types_.size(); }
  size_t edgeCount() const { return dependencies_.size(); }
  const Scope& root() const { return scopes_.front(); }
  // Of the graph within a child node's vertex.
  const Scope& scopeOf(Vertex child) const;

  std::span<const Vertex> dependenciesOf(Vertex vertex) const {
    return {dependencies_.data() + firstDependency_[vertex],
            dependencies_.data() + firstDependency_[vertex + 1]};
  }

  // hipGraphNodeTypeGraph for entries, and hipGraphNodeTypeCount for exits.
  hipGraphNodeType typeOf(Vertex vertex) const {
    return static_cast<hipGraphNodeType>(types_[vertex]);
  }

  // Nothing if the node was not in the graph when it was flattened.
  std::optional<Vertex> vertexOf(const Node& node) const;

 private:
  void add(hipGraphNodeType type, uint32_t serial);
  void addScope(size_t index, const Graph& graph, GraphVector<const Node*>& nodes);

  GraphVector<uint8_t> types_;
  GraphVector<uint32_t> serials_;
  GraphVector<uint32_t> firstDependency_;
  GraphVector<Vertex> dependencies_;
  GraphVector<Scope> scopes_;  // by entry
  GraphVector<uint32_t> scopesByGraph_;
};

// Why a graph cannot stand in for another.
struct Mismatch {
  hipGraphExecUpdateResult reason;
  std::optional<Vertex> vertex;  // in the newer graph
};

// Pairs each vertex of `newer` with one in a scope of `older`, by CUDA's rule: leaves in order of
// creation, then the dependencies of each pair in the order given.
std::optional<Mismatch> pairVertices(const Topology& older, const Topology::Scope& scope,
                                     const Topology& newer, GraphVector<Vertex>& olderOf);

}  // namespace hipshot::graph
