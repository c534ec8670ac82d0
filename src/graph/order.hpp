#pragma once

#include <span>

#include "graph/topology.hpp"
#include "stream/operation.hpp"

namespace hipshot::graph {

// The order in which vertices are placed and published. `routes` are by vertex. Throws
// hipErrorInvalidValue if the graph has a cycle.
GraphVector<Vertex> topologicalOrder(const Topology& topology,
                                     std::span<const stream::Route> routes);

}  // namespace hipshot::graph
