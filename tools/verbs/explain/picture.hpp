#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

struct Picture {
  std::string dot;  // in Graphviz's language
  size_t boxes = 0;
};

// The graph with its schedule drawn on it. In a large one, each long plain chain is one box.
Picture draw(const Graph& graph);

}  // namespace hipshot::tools::explain
