#pragma once

#include <span>

#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Cuts the order into stages, and each stage into one batch per lane. The vertices must have been
// placed.
void cutIntoStages(const Topology& topology, std::span<const work::Route> routes,
                   std::span<const Vertex> order, uint32_t ringPackets, Schedule& schedule);

}  // namespace hipshot::graph
