// Decides where each vertex runs and what it waits for, and how the packets are cut into batches.

#pragma once

#include <algorithm>

#include "aql/batch.hpp"
#include "channel/host_step.hpp"
#include "graph/schedule/topology.hpp"
#include "work/operation.hpp"

namespace hipshot::graph {

// When an acquire has to be at system scope.
enum class SystemAcquire : uint8_t {
  Never,
  AtEntry,  // only if memory may have changed before the launch
  Always,
};

// A vertex's place. Empty nodes and the bounds of children have none.
struct Placement {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t firstWait = 0;   // in Schedule::waits
  uint32_t signal = kNone;  // completed when it has finished
  uint32_t batch = kNone;
  Vertex nextInBatch = kNone;
  aql::Lane lane;          // for a host step, its index is that of a host lane
  uint16_t waitCount = 0;  // at most one per lane, and an event
  uint16_t packet = 0;     // where in its batch its dispatch is, once that has been formed
  work::Route::Kind kind : 3 = work::Route::Kind::Nothing;
  SystemAcquire acquire : 2 = SystemAcquire::Never;
  bool releasesSystem : 1 = false;
  bool wakesHost : 1 = false;
  // It needs nothing from the dispatches just before it in its lane, so it may start beside them.
  bool mayOverlap : 1 = false;

  bool dispatches() const { return work::Route{kind}.dispatches(); }
};

// By host lane, the latest host step that must have finished before a vertex is published, or
// Placement::kNone. No packet waits for the host.
using AwaitedSteps = std::array<Vertex, channel::kHostLanes>;

// What one batch will hold: successive vertices of a lane, or one for the host or a copy engine. Or
// the branch that follows `first`, which is then a conditional node or the exit of a body.
struct BatchLayout {
  Vertex first;
  uint32_t mostPackets = 0;  // whichever of its vertices are enabled
  uint32_t mostPatches = 0;
  aql::Batch::Role role = aql::Batch::Role::Packets;
  bool endsStage = false;
  // It only wakes the host when `first`, a copy on an engine, has finished.
  bool isWakeUp = false;
};

// Signals are numbered as channel::Commands says. The entry and the exit of the whole graph are on
// lane 0 of the home device. A conditional node, the exits of its bodies and its merge are on one
// lane there, and only the batches of its bodies lie between them.
struct Schedule {
  // The GPU starts on a short first stage while the rest are copied. Long batches copy faster and
  // short ones are formed again faster after an edit, so later batches take a third of the graph,
  // within these bounds, and never more than a quarter of a ring.
  static constexpr uint32_t kFirstStagePackets = 16;
  static constexpr uint32_t kLeastBatchPackets = 128;
  static constexpr uint32_t kMostBatchPackets = 1000;  // A copy then fits one slab of arguments.

  struct EventSignal {
    uint32_t number;
    Vertex vertex;
  };

  std::span<const uint32_t> waitsOf(const Placement& placement) const {
    return std::span(waits).subspan(placement.firstWait, placement.waitCount);
  }

  GraphVector<Placement> placements;  // by vertex
  GraphVector<uint32_t> waits;
  GraphVector<AwaitedSteps> awaitedSteps;  // by vertex; empty without host steps
  GraphVector<BatchLayout> batches;        // in the order of publication
  GraphVector<EventSignal> events;
  uint32_t signalCount = 0;
};

// A vertex's claim to keep a lane: first its priority, of which HIP's lowest number is the
// greatest, and then having been captured on the origin stream.
constexpr int8_t rankOf(int priority, bool isFromSideStream) {
  return static_cast<int8_t>(-2 * std::clamp(priority, -50, 50) - isFromSideStream);
}
// The part of a rank that its priority gave it.
constexpr int priorityIn(int8_t rank) { return (rank + 1) >> 1; }

struct ScheduleOptions {
  uint8_t homeDevice = 0;
  uint8_t lanesPerDevice = aql::Lane::kMostOrdinary;
  uint32_t ringPackets = 16384;
  // Dispatches without the barrier bit can overlap on the home device.
  bool overlapsWithinLane = false;
  // Each dispatch gets a signal, and with it timestamps.
  bool timesDispatches = false;
  // By vertex, or empty. Of the branches that leave a vertex, that of the highest rank keeps its
  // lane.
  std::span<const int8_t> ranks;
  // Both or neither are empty. They take the place of the usual order, and of each ordinary
  // dispatch's choice of a lane.
  std::span<const Vertex> learntOrder;
  std::span<const uint8_t> learntLanes;
};

}  // namespace hipshot::graph
