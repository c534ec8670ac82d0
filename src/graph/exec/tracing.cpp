// Launching a compiled graph for observers.

#include <algorithm>

#include "graph/exec/compiled_graph.hpp"
#include "trace/activity.hpp"

namespace hipshot::graph {
namespace {

Ref<const channel::GraphInFile> enterInFile(const Topology& topology) {
  std::vector<trace::Edge> edges;
  edges.reserve(topology.edgeCount());
  for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
    for (const Vertex dependency : topology.dependenciesOf(vertex)) {
      edges.push_back({dependency, vertex});
    }
  }
  return makeRef<channel::GraphInFile>(topology.size(), edges);
}

trace::Activity activityOf(const Task& task) {
  return task.kernel() != nullptr
             ? trace::activityOf(*task.kernel(), task.workgroups(), task.workgroupSize())
             : trace::activityOf(task.work()->operation());
}

}  // namespace

// A tool numbers a launch's nodes in the order of their packets, so no lesson may change that.
void CompiledGraph::prepareObservedLaunch() {
  const trace::Cause cause = trace::currentCause();
  const bool mayLearn = !isObservedBy(Observer::Tool);
  if (isLearning_ && !mayLearn) forgetLesson();
  needsNewSchedule_ |= isTraced_ != cause.isWanted();
  isTraced_ = cause.isWanted();
  isPrepared_ = isPrepared_ && !needsNewSchedule_;
  if (isLearning_ && mayLearn) consultLearner();
  prepare();
  if (cause.isForFile() && !inFile_) {
    inFile_ = enterInFile(topology_);
    traced_ = nullptr;
  }
}

// The graph must be prepared, and traced.
const channel::TracedGraph& CompiledGraph::tracedGraph() {
  if (traced_) return *traced_;
  const auto graph = makeRef<channel::TracedGraph>();
  graph->inFile = inFile_;
  graph->nodes.reserve(tasks_.size());
  for (const BatchLayout& layout : schedule_.batches) {
    if (layout.isWakeUp || layout.role == aql::Batch::Role::Branch) continue;
    const auto& sideLanes = commands_.sideLanes;
    const auto lane = std::ranges::find(sideLanes, schedule_.placements[layout.first].lane);
    for (Vertex vertex = layout.first; vertex != Placement::kNone;
         vertex = schedule_.placements[vertex].nextInBatch) {
      const Placement& placed = schedule_.placements[vertex];
      if (!placed.dispatches() || !tasks_[vertex].isEnabled()) continue;
      trace::Activity activity = activityOf(tasks_[vertex]);
      activity.vertex = vertex;
      activity.lane = lane != sideLanes.end() ? 1 + (lane - sideLanes.begin()) : 0;
      graph->nodes.push_back(
          {activity, placed.signal, placed.kind == work::Route::Kind::EngineCopy});
    }
  }
  if (constexpr auto kBySignal = &channel::TracedGraph::Node::signal;
      !std::ranges::is_sorted(graph->nodes, {}, kBySignal)) {
    std::ranges::sort(graph->nodes, {}, kBySignal);
  }
  traced_ = graph;
  return *traced_;
}

}  // namespace hipshot::graph
