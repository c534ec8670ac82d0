// An instantiated graph, as the library reports it in graph/exec/report.hpp.

#pragma once

#include <istream>
#include <optional>
#include <string>
#include <vector>

#include "aql/batch.hpp"

namespace hipshot::tools::explain {

using Role = aql::Batch::Role;
inline constexpr int kNone = -1;

// A node, or a bound of the graph, of a child or of a body.
struct Vertex {
  int batch = kNone;
  bool isNode = false;
  bool isKernel = false;
  size_t argumentBytes = 0;
  unsigned signal = 0;  // completed when it has finished; 0 for none
  std::vector<unsigned> waits;
  std::vector<unsigned> dependencies;
  std::string label;
};

struct Packet {
  aql::Packet bytes;
  int vertex = kNone;  // of a dispatch
};

struct Batch {
  Role role = Role::Packets;
  unsigned device = 0;
  unsigned lane = 0;
  unsigned stage = 0;  // from 1
  unsigned firstVertex = 0;
  std::vector<Packet> packets;

  bool isForGpu() const { return role != Role::HostStep && role != Role::Branch; }
  bool isForOrdinaryQueue() const {
    return isForGpu() && role != Role::EngineCopy && lane != aql::Lane::kCooperative;
  }
};

// Where a graph was instantiated.
struct Origin {
  int rank = kNone;
  int process = 0;
  unsigned device = 0;  // on which the graph begins, as that process numbers them

  auto operator<=>(const Origin&) const = default;
};

struct Graph {
  Origin origin;
  uint64_t launches = 0;
  std::vector<Vertex> vertices;
  std::vector<Batch> batches;  // in the order of publication
  size_t hostBytes = 0;
  bool gpuPublishes = false;
  bool isLearnt = false;  // It is the schedule that an exec has learnt from its launches.
  bool spansGpus = false;
  // A launch has one packet for each buffer, in place of those dispatches.
  size_t pm4Buffers = 0;
  size_t pm4Dispatches = 0;
  size_t pm4Words = 0;

  // Such as "queue 2", "GPU 1 queue 0" or "host".
  std::string placeOf(const Batch& batch) const;
  // The start of that, which is empty unless the graph spans GPUs.
  std::string gpuOf(const Batch& batch) const;
};

// Nothing at the end of the reports. `counters` reads the same file. Throws std::runtime_error if a
// report is cut short.
std::optional<Graph> readGraph(std::istream& reports, std::istream& counters);

}  // namespace hipshot::tools::explain
