#pragma once

#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Gives each vertex, in that order, its lane, its waits and its fences.
void place(const Topology& topology, std::span<const work::Route> routes,
           std::span<const Vertex> order, const ScheduleOptions& options, Schedule& schedule);

}  // namespace hipshot::graph
