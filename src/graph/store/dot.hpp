#pragma once

#include <string>

#include "graph/store/graph.hpp"

namespace hipshot::graph {

// The graph in Graphviz's language. It and each child graph are a cluster, side by side, and a
// child node's label names its cluster. `flags` are hipGraphDebugDotFlags.
std::string toDot(const Graph& graph, unsigned flags);

}  // namespace hipshot::graph
