#pragma once

#include "graph/store/graph.hpp"

namespace hipshot::graph {

// Throws unless `graph` may have a node for this allocation or free, and notes that it has.
void admitMemoryNode(const Graph& graph, const work::Operation& operation);

}  // namespace hipshot::graph
