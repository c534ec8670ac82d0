// What a few timed launches teach about a graph's forks. A fork pays for its queues only if its
// branches really overlap.

#pragma once

#include <optional>
#include <span>

#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// When a dispatch ran, on any one clock.
struct Interval {
  uint64_t start = 0;
  uint64_t end = 0;  // zero if the vertex did not run as a dispatch

  bool wasTimed() const { return end != 0; }
};

// Of one launch, by vertex.
using Timing = GraphVector<Interval>;

// For ScheduleOptions.
struct Lesson {
  GraphVector<Vertex> order;
  GraphVector<uint8_t> lanes;  // by vertex
};

// Puts branches that ran one after another on one lane, and on lane 0 that of the greatest
// priority, or else the heaviest.
//
// The last timing is the witness that the same work can finish on the new lanes: the order is that
// in which its kernels started, and no two of a lane overlapped in it. Kernels that waited for each
// other did overlap, and so stay apart. So do branches that overlapped in most of the timings.
//
// `timed` is the schedule that the launches had, on one GPU, and `ranks` are as ScheduleOptions has
// them. Returns nothing if the branches would need more than `laneCount` lanes.
std::optional<Lesson> learnFrom(const Topology& topology, const Schedule& timed,
                                std::span<const Timing> timings, std::span<const int8_t> ranks,
                                uint8_t laneCount);

}  // namespace hipshot::graph
