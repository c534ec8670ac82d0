#include "graph.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include "base/printable.hpp"
#include "launcher/text.hpp"

namespace hipshot::tools::explain {
namespace {

void expect(std::istream& reports, std::string_view keyword) {
  if (std::string word; !(reports >> word) || word != keyword) {
    throw std::runtime_error("a graph's report is cut short; is /tmp full?");
  }
}

size_t readNumber(std::istream& reports) {
  size_t number = 0;
  reports >> number;
  return number;
}

std::vector<unsigned> readList(std::istream& reports) {
  std::vector<unsigned> list(readNumber(reports));
  for (unsigned& item : list) reports >> item;
  return list;
}

Vertex readVertex(std::istream& reports) {
  Vertex vertex;
  expect(reports, "node");
  reports >> vertex.batch >> vertex.isNode >> vertex.isKernel >> vertex.argumentBytes >>
      vertex.signal;
  vertex.waits = readList(reports);
  vertex.dependencies = readList(reports);
  std::string label(readNumber(reports), '\0');
  reports.ignore().read(label.data(), std::ssize(label));
  vertex.label = printable(withoutSignature(label));
  return vertex;
}

}  // namespace

std::string Graph::placeOf(const Batch& batch) const {
  if (batch.role == Role::HostStep) return "host";
  if (batch.role == Role::Branch) return "branch";
  const std::string gpu = gpuOf(batch);
  if (batch.role == Role::EngineCopy) return gpu + "engine";
  if (batch.lane == aql::Lane::kCooperative) return gpu + "coop";
  return fmt::format("{}queue {}", gpu, batch.lane);
}

std::string Graph::gpuOf(const Batch& batch) const {
  return spansGpus ? fmt::format("GPU {} ", batch.device) : "";
}

std::optional<Graph> readGraph(std::istream& reports, std::istream& counters) {
  if ((reports >> std::ws).eof()) return std::nullopt;
  Graph graph;
  expect(reports, "origin");
  reports >> graph.origin.process >> graph.origin.rank >> graph.origin.device;
  counters.seekg(static_cast<std::streamoff>(readNumber(reports) * sizeof graph.launches))
      .read(reinterpret_cast<char*>(&graph.launches), sizeof graph.launches);
  expect(reports, "graph");
  graph.vertices.resize(readNumber(reports));
  graph.batches.resize(readNumber(reports));
  reports >> graph.hostBytes >> graph.gpuPublishes >> graph.isLearnt;
  reports >> graph.pm4Buffers >> graph.pm4Dispatches >> graph.pm4Words;
  for (Vertex& vertex : graph.vertices) vertex = readVertex(reports);

  unsigned stage = 1;
  std::optional<unsigned> firstDevice;
  for (Batch& batch : graph.batches) {
    expect(reports, "batch");
    batch.role = static_cast<Role>(readNumber(reports));
    reports >> batch.device >> batch.lane;
    batch.stage = stage;
    stage += readNumber(reports);
    reports >> batch.firstVertex;
    batch.packets.resize(readNumber(reports));
    for (Packet& packet : batch.packets) {
      expect(reports, "packet");
      reports >> packet.vertex;
      for (uint64_t& word : packet.bytes.words) reports >> word;
    }
    // Those packets are published only if no engine takes the copy.
    if (batch.role == Role::EngineCopy) batch.packets.clear();
    if (!batch.isForGpu()) continue;
    firstDevice = firstDevice.value_or(batch.device);
    graph.spansGpus |= batch.device != firstDevice;
  }
  expect(reports, "end");
  return graph;
}

}  // namespace hipshot::tools::explain
