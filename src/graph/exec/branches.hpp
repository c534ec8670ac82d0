#pragma once

#include <span>
#include <vector>

#include "channel/commands.hpp"
#include "graph/exec/task.hpp"
#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Where each of a schedule's branching batches leads, in their order. `tasks` are by vertex.
std::vector<channel::Branch> linkBranches(const Schedule& schedule, std::span<const Task> tasks);

}  // namespace hipshot::graph
