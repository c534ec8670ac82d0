// Decides where each vertex runs and what it waits for. It knows nothing of packets or GPUs.

#pragma once

#include "aql/batch.hpp"
#include "graph/schedule/topology.hpp"
#include "work/operation.hpp"

namespace hipshot::graph {

// A vertex's place. Empty nodes and the bounds of children have none.
struct Step {
  static constexpr uint32_t kNone = UINT32_MAX;

  uint32_t firstWait = 0;   // in Schedule::waits
  uint32_t signal = kNone;  // completed when it has finished
  uint32_t run = kNone;
  Vertex nextInRun = kNone;
  aql::Lane lane;
  uint16_t waitCount : 10 = 0;  // at most one per lane, and an event
  work::Route::Kind kind : 3 = work::Route::Kind::Nothing;
  bool acquiresSystem : 1 = false;
  bool releasesSystem : 1 = false;
  bool wakesHost : 1 = false;

  bool dispatches() const { return work::Route{kind}.dispatches(); }
};

// The steps of one batch: successive ones of a lane, or a single step on the host. Or the branch
// that follows `first`, which is then a conditional node or the exit of a body.
struct Run {
  Vertex first;
  uint32_t maxPackets;  // whichever of them are enabled
  uint32_t signalPatches;
  bool endsWave;
  bool branches = false;
};

// Signals are numbered as channel::Program says. The entry and the exit of the whole graph are
// steps of lane 0 on the home device. A conditional node, the exits of its bodies and its merge are
// steps of one lane there, and only the runs of its bodies lie between them.
struct Schedule {
  // The GPU starts on a short first wave while the rest are copied. Long batches copy faster and
  // short ones are formed again faster after an edit, so later batches take a third of the graph,
  // within these bounds, and never more than a quarter of a ring.
  static constexpr uint32_t kFirstWavePackets = 16;
  static constexpr uint32_t kLeastRunPackets = 128;
  static constexpr uint32_t kMostRunPackets = 1000;  // A copy then fits one slab of arguments.

  struct EventSignal {
    uint32_t number;
    Vertex vertex;
  };

  std::span<const uint32_t> waitsOf(const Step& step) const {
    return std::span(waits).subspan(step.firstWait, step.waitCount);
  }

  GraphVector<Step> steps;  // by vertex
  GraphVector<uint32_t> waits;
  GraphVector<Run> runs;  // in the order of publication
  GraphVector<EventSignal> events;
  uint32_t signalCount = 0;
};

// `routes` are by vertex. Throws hipErrorInvalidValue if the graph has a cycle.
Schedule makeSchedule(const Topology& topology, std::span<const work::Route> routes,
                      uint8_t homeDevice);

}  // namespace hipshot::graph
