#pragma once

#include <span>

#include "graph/schedule/topology.hpp"
#include "work/operation.hpp"

namespace hipshot::graph {

// Stock makes such a copy during the call to launch, and programs rely on that in place of an edge.
inline bool isRootCopy(const Topology& topology, Vertex vertex) {
  const std::span<const Vertex> dependencies = topology.dependenciesOf(vertex);
  return topology.typeOf(vertex) == hipGraphNodeTypeMemcpy && dependencies.size() == 1 &&
         dependencies.front() == topology.root().entry;
}

// The order in which vertices are placed. `routes` are by vertex, and so are `ranks` unless they
// are empty. Throws hipErrorInvalidValue if the graph has a cycle.
GraphVector<Vertex> topologicalOrder(const Topology& topology, std::span<const work::Route> routes,
                                     std::span<const int8_t> ranks);

}  // namespace hipshot::graph
