#pragma once

#include <span>
#include <vector>

#include "graph/schedule.hpp"
#include "graph/task.hpp"
#include "stream/program.hpp"

namespace hipshot::graph {

// Where each of a schedule's branching runs leads, in their order. `tasks` are by vertex.
std::vector<stream::Branch> linkBranches(const Schedule& schedule, std::span<const Task> tasks);

}  // namespace hipshot::graph
