#pragma once

#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// `routes` are by vertex. Throws hipErrorInvalidValue if the graph has a cycle.
Schedule makeSchedule(const Topology& topology, std::span<const work::Route> routes,
                      const ScheduleOptions& options);

}  // namespace hipshot::graph
