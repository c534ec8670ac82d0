#include "graph/exec/stretches.hpp"

namespace hipshot::graph {

std::vector<channel::Stretch> linkStretches(const Schedule& schedule) {
  std::vector<channel::Stretch> stretches;
  std::vector<uint32_t> stretchOf(schedule.batches.size());
  const AwaitedSteps* open = nullptr;  // those of the last stretch, if more batches can join it
  for (uint32_t position = 0; position < schedule.batches.size(); ++position) {
    const Vertex first = schedule.batches[position].first;
    const AwaitedSteps& awaited = schedule.awaitedSteps[first];
    const bool isHostStep = schedule.batches[position].role == aql::Batch::Role::HostStep;
    if (isHostStep || open == nullptr || *open != awaited) {
      channel::Stretch stretch = {.firstBatch = position};
      if (isHostStep) stretch.hostLane = schedule.placements[first].lane.index;
      for (const Vertex step : awaited) {
        if (step == Placement::kNone) continue;
        ++stretch.awaitedSteps;
        stretches[stretchOf[schedule.placements[step].batch]].awaiting.push_back(stretches.size());
      }
      stretches.push_back(std::move(stretch));
      open = isHostStep ? nullptr : &awaited;
    }
    stretches.back().endBatch = position + 1;
    stretchOf[position] = stretches.size() - 1;
  }
  return stretches;
}

}  // namespace hipshot::graph
