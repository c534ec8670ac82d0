// Editing a compiled graph. An edit writes its arguments at once, and leaves the packets to the
// next launch, so that many edits form each batch once.

#include "graph/exec/compiled_graph.hpp"

namespace hipshot::graph {

using work::Route;

void CompiledGraph::apply(std::span<Change> changes) {
  launches_.reclaim();
  if (code_.tidy(tasks_, lastLaunch())) publication_->outdateAll();
  const FreeArgumentsAtExit<std::span<Change>, &Change::task> freeUnused(changes);
  {
    TaskSlabs slabs;
    for (Change& change : changes) allocateArguments(change.task, slabs);
  }
  for (Change& change : changes) {
    if (change.task.arguments() != nullptr)
      writeArguments(change.task, *change.operation, change.queue);
  }
  _mm_sfence();  // The thread that flushes them may be on another core.
  const bool mayBeInFlight = !lastLaunch().isKnownReached();
  if (mayBeInFlight) launches_.makeRoomFor(changes.size());

  // Nothing fails from here on. The replaced tasks go with `changes`.
  for (auto& [newer, vertex, operation, queue] : changes) {
    Task& task = tasks_[vertex];
    const Route route = newer.route();
    const bool changesRoute = route != task.route() || route.kind == Route::Kind::Branch;
    if (learner_ && (changesRoute || !learner_->outlasts(task, newer))) forgetLesson();
    needsNewSchedule_ |= changesRoute;
    noteEdit(vertex,
             route.kind == Route::Kind::Dispatch && task.kernel() != nullptr && task.isEnabled());
    if (!namedQueues_.empty())
      namedQueues_[vertex] = queue != nullptr ? queue->handle.get() : nullptr;
    newer.setEnabled(task.isEnabled());
    if (mayBeInFlight && task.isFormed()) launches_.retire(task.takeArguments());
    task.swap(newer);
  }
}

void CompiledGraph::setEnabled(Vertex vertex, bool enabled) {
  if (tasks_[vertex].isEnabled() == enabled) return;
  if (learner_ && !learner_->outlastsToggle(vertex)) forgetLesson();
  isPrepared_ = false;
  if (needsNewSchedule_ || !tryToggleInPlace(vertex, enabled)) noteEdit(vertex, false);
  tasks_[vertex].setEnabled(enabled);
}

void CompiledGraph::noteEdit(Vertex vertex, bool keepsPacketsInPlace) noexcept {
  isPrepared_ = false;
  if (needsNewSchedule_) return;
  const uint32_t batch = schedule_.placements[vertex].batch;
  if (batch == Placement::kNone) return;
  if (keepsPacketsInPlace && editedCount_ < edited_.size()) {
    edited_[editedCount_++] = vertex;
  } else {
    markStale(batch);
  }
}

void CompiledGraph::forgetLesson() noexcept {
  needsNewSchedule_ |= learner_->forget();
  isLearning_ = true;
}

void CompiledGraph::finishEdits() {
  if (needsNewSchedule_) {
    schedule();
    createBatches();
  }
  finishBatches();
}

}  // namespace hipshot::graph
