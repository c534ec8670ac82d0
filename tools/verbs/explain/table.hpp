#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

// The totals, then a line for each batch with the reason that it is not part of the one before.
std::string formatTable(const Graph& graph, bool listsPackets);

}  // namespace hipshot::tools::explain
