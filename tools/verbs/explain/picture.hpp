#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

struct Picture {
  std::string dot;  // in Graphviz's language
  size_t boxes = 0;
};

// The graph with its schedule drawn on it, and beside it the lines of `caption` and a legend. In a
// large graph, repeated layers are drawn once.
Picture draw(const Graph& graph, const std::vector<std::string>& caption);

}  // namespace hipshot::tools::explain
