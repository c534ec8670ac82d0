#include "table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "aql/packet_text.hpp"
#include "repeats.hpp"

namespace hipshot::tools::explain {
namespace {

struct Counts {
  void add(const Batch& batch) {
    for (const Packet& packet : batch.packets) {
      const bool isBarrier = packet.bytes.type() == aql::PacketType::BarrierAnd;
      ++(isBarrier ? barriers : dispatches);
      if (!isBarrier) ++formats[aql::kindOf(packet.bytes)];
      ++fences[packet.bytes.fences().acquire];
      ++fences[packet.bytes.fences().release];
      if (packet.bytes.words[aql::Packet::kCompletionWord] != 0) ++signals;
    }
  }

  size_t dispatches = 0;
  size_t barriers = 0;
  size_t signals = 0;
  std::map<std::string, size_t> formats;
  std::map<aql::Scope, size_t> fences;
};

std::string whyItStarts(const Graph& graph, size_t index) {
  const Batch& batch = graph.batches[index];
  const std::string& first = graph.vertices[batch.firstVertex].label;
  switch (batch.role) {
    case Role::HostStep: return fmt::format("the host does it: {}", first);
    case Role::Branch:
      return graph.vertices[batch.firstVertex].signal != 0
                 ? "a condition is tested, after: " + first
                 : "a jump past the other bodies";
    case Role::AwaitsEvent: return "an event wait, whose event may not be published yet";
    case Role::EngineCopy: return "a copy engine does it: " + first;
    case Role::Packets: break;
  }
  if (index == 0) return "the launch begins";
  const Batch& before = graph.batches[index - 1];
  if (before.stage == batch.stage) {
    return before.device == batch.device ? "work on another queue" : "work on another GPU";
  }
  if (!before.isForGpu()) {
    return before.role == Role::HostStep ? "it may have to wait for the host"
                                         : "a branch may lead here";
  }
  if (before.role == Role::EngineCopy) return "a copy engine has its work";
  return before.stage == 1 ? "the first stage is kept short, to start the GPU early"
                           : "a batch of the stage before is full";
}

std::string howItLaunches(const Graph& graph, size_t packets) {
  if (graph.gpuPublishes) return "a kernel copies the packets into the queues";
  if (graph.pm4Buffers == 0) return "the host copies the packets into the queues";
  return fmt::format("the host copies {}, since {} dispatches lie in {} of {} words in all",
                     counted(packets - graph.pm4Dispatches + graph.pm4Buffers, "packet", "packets"),
                     graph.pm4Dispatches, counted(graph.pm4Buffers, "PM4 buffer", "PM4 buffers"),
                     graph.pm4Words);
}

std::string formatPackets(const Graph& graph, const Batch& batch) {
  std::string text;
  for (const auto& [bytes, vertex] : batch.packets) {
    const std::string owner =
        vertex != kNone ? fmt::format("node {}, {}: ", vertex, graph.vertices[vertex].label) : "";
    text += fmt::format("          {}{}\n", owner, aql::describe(bytes));
  }
  return text;
}

}  // namespace

std::string counted(size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

std::string formatTotals(const Graph& graph) {
  Counts counts;
  std::set<std::pair<unsigned, unsigned>> queues;
  size_t batches = 0;
  size_t hostSteps = 0;
  for (const Batch& batch : graph.batches) {
    counts.add(batch);
    if (batch.role == Role::HostStep) ++hostSteps;
    if (!batch.isForGpu() || batch.role == Role::EngineCopy) continue;
    ++batches;
    queues.emplace(batch.device, batch.lane);
  }
  size_t argumentBytes = 0;
  for (const Vertex& vertex : graph.vertices) argumentBytes += vertex.argumentBytes;
  std::vector<std::string> packets;
  packets.reserve(counts.formats.size() + 1);
  for (const auto& [format, count] : counts.formats) {
    packets.push_back(counted(count, format + " dispatch", format + " dispatches"));
  }
  packets.push_back(counted(counts.barriers, "barrier", "barriers"));

  return fmt::format(
      "  nodes    {}\n"
      "  queues   {}\n"
      "  batches  {}, with {} for the host\n"
      "  packets  {}; {} a signal\n"
      "  fences   {} of agent scope, {} of system scope\n"
      "  bytes    {} of packets, {} of arguments, about {} of bookkeeping\n"
      "  launch   {}\n",
      std::ranges::count(graph.vertices, true, &Vertex::isNode), queues.size(), batches,
      counted(hostSteps, "step", "steps"), fmt::join(packets, ", "),
      counted(counts.signals, "completes", "complete"), counts.fences[aql::Scope::Agent],
      counts.fences[aql::Scope::System],
      (counts.dispatches + counts.barriers) * sizeof(aql::Packet), argumentBytes, graph.hostBytes,
      howItLaunches(graph, counts.dispatches + counts.barriers));
}

std::string formatBatches(const Graph& graph, bool listsPackets) {
  const auto describe = [&](std::string_view place, auto dispatches, auto barriers, auto fences,
                            std::string_view reason) {
    return fmt::format("{:{}} {:>10} {:>8} {:>13}  {}\n", place, graph.spansGpus ? 14 : 7,
                       dispatches, barriers, fences, reason);
  };
  std::vector<std::string> descriptions;
  std::vector<uint64_t> tokens;
  for (size_t index = 0; index < graph.batches.size(); ++index) {
    const Batch& batch = graph.batches[index];
    Counts counts;
    counts.add(batch);
    descriptions.push_back(describe(graph.placeOf(batch), counts.dispatches, counts.barriers,
                                    counts.fences[aql::Scope::System], whyItStarts(graph, index)));
    tokens.push_back(listsPackets ? index : std::hash<std::string>()(descriptions.back()));
  }

  std::string text = "\n  batch stage  " +
                     describe("on", "dispatches", "barriers", "system fences", "why a new batch");
  const std::function<void(const Part&)> addPart = [&](const Part& part) {
    // To fold two lines would save none.
    if (part.end() - part.first > 2) {
      std::ranges::for_each(part.body, addPart);
      text += fmt::format(
          "{:15}{} as in {}, up to batch {}\n", "",
          counted(part.rounds - 1, "more round", "more rounds"),
          part.period == 1 ? fmt::format("batch {}", part.first + 1)
                           : fmt::format("batches {}-{}", part.first + 1, part.first + part.period),
          part.end());
      return;
    }
    for (size_t index = part.first; index < part.end(); ++index) {
      const Batch& batch = graph.batches[index];
      text += fmt::format("  {:>5} {:>5}  {}", index + 1, batch.stage, descriptions[index]);
      if (listsPackets) text += formatPackets(graph, batch);
    }
  };
  std::ranges::for_each(foldRepeats(tokens), addPart);
  return text;
}

}  // namespace hipshot::tools::explain
