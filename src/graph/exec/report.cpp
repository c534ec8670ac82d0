#include "graph/exec/report.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <ranges>
#include <unordered_map>

#include "base/log.hpp"
#include "base/rank.hpp"
#include "base/utility.hpp"
#include "graph/exec/compiled_graph.hpp"

namespace hipshot::graph {
namespace {

std::string bytesOf(const work::Extent& extent) { return fmt::format("{} bytes", extent.bytes()); }

std::string labelOf(const work::Operation& operation) {
  using Text = std::string;
  return std::visit(
      Overloaded{
          [](const work::Nothing&) -> Text { return "copy of nothing"; },
          [](const work::KernelLaunch& launch) { return launch.kernel->name; },
          [&](const work::Copy& copy) {
            return fmt::format("{}copy of {}", copiesPageable(operation) ? "pageable " : "",
                               bytesOf(copy.extent));
          },
          [](const work::Fill& fill) { return "fill of " + bytesOf(fill.extent); },
          [](const work::HostCall&) -> Text { return "host function"; },
          [](const work::EventRecord&) -> Text { return "event record"; },
          [](const work::EventWait&) -> Text { return "event wait"; },
          [](const work::WordAccesses&) -> Text { return "value waits or writes"; },
          [](const work::Allocate&) -> Text { return "allocation"; },
          [](const work::Free&) -> Text { return "free"; },
          [](const work::Conditional& conditional) -> Text {
            return std::array{"if", "while", "switch"}[static_cast<size_t>(conditional.kind)];
          },
      },
      operation);
}

std::string labelOf(const Topology& topology, Vertex vertex, const Task& task) {
  if (vertex == topology.root().entry) return task.work() ? "start: set the conditions" : "start";
  if (vertex == topology.root().exit) return "end";
  if (task.kernel() != nullptr) return task.kernel()->name;
  if (task.work() != nullptr) return labelOf(task.work()->operation());
  switch (topology.boundOf(vertex)) {
    case Topology::Bound::None: break;
    case Topology::Bound::Exit: return "end of child";
    case Topology::Bound::BodyExit: return "end of body";
    case Topology::Bound::LoopExit: return "end of loop";
    case Topology::Bound::Merge: return "merge";
  }
  return topology.typeOf(vertex) == hipGraphNodeTypeGraph ? "child graph" : "empty";
}

void reportFailure(const char* path) {
  reportOnce(fmt::format("cannot tell `hipshot explain` of a graph through {}", path));
}

// Null if the file lacks them.
uint64_t* mapCounters(const char* path) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  void* counters =
      lseek(file, 0, SEEK_END) >= off_t{kReportCounterBytes}
          ? mmap(nullptr, kReportCounterBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  close(file);
  return counters != MAP_FAILED ? static_cast<uint64_t*>(counters) : nullptr;
}

void append(const char* path, std::string_view text) {
  const int file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0 || write(file, text.data(), text.size()) != std::ssize(text)) reportFailure(path);
  if (file >= 0) close(file);
}

}  // namespace

void CompiledGraph::reportIfAsked() {
  static const char* const path = secure_getenv(kReportVariable);
  if (path == nullptr) return;
  static uint64_t* const counters = mapCounters(path);
  const uint64_t counter = counters != nullptr ? ++std::atomic_ref(counters[0]) : kReportCounters;
  if (counter >= kReportCounters) return reportFailure(path);
  reportedLaunches_ = &counters[counter];
  const std::string origin = fmt::format("origin {} {} {} {}\n", getpid(),
                                         rankOfThisProcess().value_or(-1), home().ordinal, counter);

  const size_t hostBytes = tasks_.size() * (sizeof(Task) + sizeof(Placement) + sizeof(Vertex)) +
                           topology_.edgeCount() * sizeof(Vertex);
  const publication::Pm4Totals pm4 = publication_->pm4Totals();
  std::string text =
      fmt::format("graph {} {} {} {:d} {:d} {} {} {}\n", tasks_.size(), batches_.size(), hostBytes,
                  publication_->isByGpu(), learner_ && learner_->hasLesson(), pm4.buffers,
                  pm4.dispatches, pm4.words);
  const auto out = std::back_inserter(text);
  std::unordered_map<uint64_t, Vertex> byArguments;
  for (Vertex vertex = 0; vertex < tasks_.size(); ++vertex) {
    const Task& task = tasks_[vertex];
    const Placement& placed = schedule_.placements[vertex];
    if (task.arguments() != nullptr)
      byArguments[reinterpret_cast<uint64_t>(task.arguments())] = vertex;
    std::vector<uint32_t> waits;
    for (const uint32_t signal : schedule_.waitsOf(placed)) waits.push_back(signal + 1);
    const std::span<const Vertex> dependencies = topology_.dependenciesOf(vertex);
    const std::string label = labelOf(topology_, vertex, task);
    const bool isNode =
        vertex != topology_.root().entry && topology_.boundOf(vertex) == Topology::Bound::None;
    const bool isKernel = isNode && topology_.typeOf(vertex) == hipGraphNodeTypeKernel;
    fmt::format_to(out, "node {} {:d} {:d} {} {} {} {} {} {} {} {}\n",
                   static_cast<int32_t>(placed.batch), isNode, isKernel, task.argumentBytes(),
                   placed.signal + 1, waits.size(), fmt::join(waits, " "), dependencies.size(),
                   fmt::join(dependencies, " "), label.size(), label);
  }
  for (size_t position = 0; position < batches_.size(); ++position) {
    const aql::Batch& batch = *batches_[position].batch;
    fmt::format_to(out, "batch {} {} {} {:d} {} {}\n", static_cast<int>(batch.role),
                   batch.lane.device, batch.lane.index, batch.endsStage,
                   schedule_.batches[position].first, batch.packets().size());
    // The numbers of the signals stand where a launch puts their handles.
    for (const aql::Packet& packet :
         batch.patchedPackets([](uint32_t number) { return number + 1; })) {
      const auto owner = byArguments.find(packet.words[aql::Packet::kKernargWord]);
      fmt::format_to(out, "packet {} {}\n",
                     owner != byArguments.end() ? static_cast<int>(owner->second) : -1,
                     fmt::join(packet.words, " "));
    }
  }
  append(path, origin + text + "end\n");
}

}  // namespace hipshot::graph
