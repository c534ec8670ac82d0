#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

// Such as "1 batch" or "2 batches".
std::string counted(size_t count, std::string_view one, std::string_view many);

std::string formatTotals(const Graph& graph);

// A line for each batch, with the reason that it is not part of the one before. Lines that repeat
// are folded, unless the packets are listed below each.
std::string formatBatches(const Graph& graph, bool listsPackets);

}  // namespace hipshot::tools::explain
