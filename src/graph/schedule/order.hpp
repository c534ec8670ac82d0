#pragma once

#include <span>

#include "graph/schedule/topology.hpp"
#include "work/operation.hpp"

namespace hipshot::graph {

// The order in which vertices are placed. `routes` are by vertex, and so are `ranks` unless they
// are empty. Throws hipErrorInvalidValue if the graph has a cycle.
GraphVector<Vertex> topologicalOrder(const Topology& topology, std::span<const work::Route> routes,
                                     std::span<const int8_t> ranks);

}  // namespace hipshot::graph
