#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

// How many nodes run each kernel, and then the nodes in order, with repeated layers folded.
std::string formatOutline(const Graph& graph);

}  // namespace hipshot::tools::explain
