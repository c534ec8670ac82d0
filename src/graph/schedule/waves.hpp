#pragma once

#include <span>

#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Cuts the order into waves, and each wave into one run per lane. The steps must have been placed.
void formRuns(const Topology& topology, std::span<const work::Route> routes,
              std::span<const Vertex> order, Schedule& schedule);

}  // namespace hipshot::graph
