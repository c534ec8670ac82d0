#include "graph/schedule/stages.hpp"

#include <algorithm>
#include <optional>

#include "base/utility.hpp"
#include "channel/commands.hpp"

namespace hipshot::graph {
namespace {

using Kind = work::Route::Kind;
using Bound = Topology::Bound;
using Role = aql::Batch::Role;

// The most that BatchWriter makes of a vertex. Batch asserts that it stays within these.
uint32_t mostPacketsOf(const Placement& placement, work::Route route) {
  return divideRoundingUp(placement.waitCount, aql::Packet::kMaxDependencies) + 1 +
         placement.wakesHost + route.followsRelease + (route.kind == Kind::CooperativeDispatch);
}

uint32_t mostPatchesOf(const Placement& placement) {
  return placement.waitCount + (placement.signal != Placement::kNone) + placement.wakesHost +
         (placement.acquire == SystemAcquire::AtEntry);
}

class Cutter {
 public:
  Cutter(Schedule& schedule, size_t batchLimit) : schedule_(schedule), batchLimit_(batchLimit) {}

  // One that `staysWithLast` joins the open batch of its lane even if that is full.
  void addToLane(Vertex vertex, uint32_t packets, bool staysWithLast) {
    Placement& placement = schedule_.placements[vertex];
    // The event's marker may not be published yet, and that must hold back no earlier vertex.
    const bool awaitsEvent = placement.kind == Kind::EventWait;
    if (awaitsEvent || awaitsOtherSteps(vertex)) endStage();
    auto open = std::ranges::find(stage_, placement.lane, &OpenBatch::lane);
    const bool isFull =
        firstStagePackets_ ? *firstStagePackets_ + packets > Schedule::kFirstStagePackets
                           : open != stage_.end() &&
                                 schedule_.batches[open->batch].mostPackets + packets > batchLimit_;
    if (isFull && !staysWithLast) {
      endStage();
      open = stage_.end();
    }
    if (open == stage_.end()) {
      stage_ = {storage_.data(), stage_.size() + 1};
      open = stage_.end() - 1;
      *open = {placement.lane, static_cast<uint32_t>(schedule_.batches.size()), vertex};
      schedule_.batches.push_back({vertex, 0, 0, awaitsEvent ? Role::AwaitsEvent : Role::Packets});
    } else {
      schedule_.placements[std::exchange(open->last, vertex)].nextInBatch = vertex;
    }
    placement.batch = open->batch;
    schedule_.batches[open->batch].mostPackets += packets;
    schedule_.batches[open->batch].mostPatches += mostPatchesOf(placement);
    if (firstStagePackets_) *firstStagePackets_ += packets;
  }

  // Returns the position of the batch.
  uint32_t addStageOfOne(BatchLayout batch) {
    endStage();
    batch.endsStage = true;
    schedule_.batches.push_back(batch);
    return schedule_.batches.size() - 1;
  }

  void endStage() {
    if (stage_.empty()) return;
    schedule_.batches.back().endsStage = true;
    stage_ = stage_.first(0);
    firstStagePackets_.reset();
  }

 private:
  struct OpenBatch {
    aql::Lane lane;
    uint32_t batch;
    Vertex last;
  };

  // Whether the open stage could be published before the vertex can, or after it.
  bool awaitsOtherSteps(Vertex vertex) const {
    const auto& awaited = schedule_.awaitedSteps;
    return !awaited.empty() && !stage_.empty() && awaited[vertex] != awaited[stage_.front().last];
  }

  Schedule& schedule_;
  const size_t batchLimit_;
  std::array<OpenBatch, channel::Commands::kMaxLanes> storage_;
  std::span<OpenBatch> stage_{storage_.data(), 0};
  std::optional<uint32_t> firstStagePackets_ = 0;  // until it ends
};

// Brings the vertices together that await the same host steps, so that they can share batches. One
// that comes after another awaits the same steps or later ones, and so stays behind it.
GraphVector<Vertex> groupedByAwaitedSteps(std::span<const Vertex> order, const Schedule& schedule) {
  GraphVector<uint32_t> positions(order.size());  // by vertex
  for (uint32_t position = 0; position < order.size(); ++position) {
    positions[order[position]] = position;
  }
  GraphVector<Vertex> grouped(order.begin(), order.end());
  std::ranges::sort(grouped, {}, [&](Vertex vertex) {
    std::array<uint32_t, channel::kHostLanes> steps{};
    std::ranges::transform(schedule.awaitedSteps[vertex], steps.begin(), [&](Vertex step) {
      return step != Placement::kNone ? positions[step] : 0;
    });
    return std::pair(steps, positions[vertex]);
  });
  return grouped;
}

}  // namespace

void cutIntoStages(const Topology& topology, std::span<const work::Route> routes,
                   std::span<const Vertex> order, uint32_t ringPackets, Schedule& schedule) {
  GraphVector<Vertex> grouped;
  if (!schedule.awaitedSteps.empty() && !topology.hasConditions()) {
    order = grouped = groupedByAwaitedSteps(order, schedule);
  }
  Cutter cutter(schedule,
                std::min<size_t>(std::clamp<size_t>(order.size() / 3, Schedule::kLeastBatchPackets,
                                                    Schedule::kMostBatchPackets),
                                 ringPackets / 4));
  for (const Vertex vertex : order) {
    Placement& placement = schedule.placements[vertex];
    const uint32_t packets = mostPacketsOf(placement, routes[vertex]);
    if (placement.kind == Kind::Host) {
      placement.batch = cutter.addStageOfOne({vertex, 0, placement.waitCount, Role::HostStep});
    } else if (placement.kind == Kind::EngineCopy) {
      placement.batch =
          cutter.addStageOfOne({vertex, packets, mostPatchesOf(placement), Role::EngineCopy});
      if (placement.wakesHost) {
        cutter.addStageOfOne(
            {.first = vertex, .mostPackets = 1, .mostPatches = 2, .isWakeUp = true});
      }
    } else if (placement.kind != Kind::Nothing || placement.signal != Placement::kNone ||
               placement.waitCount != 0) {
      // An exit that waits for nothing stays with the last dispatch, which then carries its signal.
      cutter.addToLane(vertex, packets, vertex == topology.root().exit && placement.waitCount == 0);
    }
    const Bound bound = topology.boundOf(vertex);
    if (placement.kind == Kind::Branch || bound == Bound::BodyExit || bound == Bound::LoopExit) {
      cutter.addStageOfOne({vertex, 0, 1, Role::Branch});
    }
  }
  cutter.endStage();
}

}  // namespace hipshot::graph
