#pragma once

#include <vector>

#include "channel/stretches.hpp"
#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Groups the batches of a schedule with host steps, and no branches, by the steps that they await.
std::vector<channel::Stretch> linkStretches(const Schedule& schedule);

}  // namespace hipshot::graph
