#pragma once

#include "graph/schedule.hpp"
#include "graph/task.hpp"
#include "stream/channel.hpp"

namespace hipshot::graph {

// A scheduled graph as packets and kernel arguments, and its edits.
//
// Lifetime:  it must outlive its launches. Arguments never change once launched: an edit writes a
//            new copy, and the old one is freed by a later edit, after its last launch.
// Threading: its owner locks.
class Plan {
 public:
  struct Change : Task {
    Vertex vertex;
  };

  // `tasks` are by vertex, and have no arguments yet. `fallback` is the home of a graph without
  // dispatches.
  Plan(const Topology& topology, GraphVector<Task> tasks, device::Device& fallback);

  const GraphVector<Task>& tasks() const { return tasks_; }
  device::Device& home() const { return *program_.home; }
  // One bit for each device that it has a cooperative dispatch on.
  uint64_t cooperativeDevices() const { return cooperativeDevices_; }
  // If so, it can run only on the devices' normal queues.
  bool picksArgumentsByQueue() const { return picksArgumentsByQueue_; }

  // As of the last launch or prepare().
  bool copiesPageable() const { return program_.pageableCopies != 0; }

  stream::Point lastLaunch() const { return lastLaunch_; }

  // All of the changes or none. They name different vertices.
  void apply(std::span<Change> changes);
  void setEnabled(Vertex vertex, bool enabled);

  // An edit has changed a route, as when a copy turns from pinned to pageable memory. The plan then
  // only holds the tasks for its successor, and cannot be launched.
  bool needsNewSchedule() const { return needsNewSchedule_; }

  // Finishes what edits have left to do: forms their batches and flushes their arguments.
  void prepare() {
    if (firstStale_ != Step::kNone) refresh();
  }

  stream::Point launch(stream::Channel& channel) {
    prepare();
    lastLaunch_ = channel.launch(program_);
    ++launches_;
    return lastLaunch_;
  }

 private:
  // A task that an edit replaced. It still has its work only if that must keep its code loaded.
  struct Retired : Task {
    stream::Point lastUse;
  };

  struct RunState {
    aql::Batch* batch;
    bool isStale = false;
    uint32_t nextStale = Step::kNone;
  };

  template <class T>
  void writeArguments(std::span<T> tasks);
  uint32_t patchesOf(const Run& run) const;
  void createBatches();
  void markStale(Vertex vertex) noexcept;
  aql::Batch& writableBatch(uint32_t run);
  bool isNeededForCode(const stream::Work& retired);
  void reclaim();
  void refresh();
  void form(uint32_t run);

  // What a launch touches comes first.
  uint32_t firstStale_ = Step::kNone;
  bool needsNewSchedule_ = false;
  bool picksArgumentsByQueue_ = false;  // some dispatch does, or did
  uint64_t cooperativeDevices_ = 0;
  uint64_t launches_ = 0;
  stream::Point lastLaunch_;
  stream::Program program_;

  GraphVector<Task> tasks_;
  Schedule schedule_;
  GraphVector<RunState> runs_;
  uint64_t unflushedDevices_ = 0;
  GraphVector<Retired> retired_;                   // oldest first
  ptrdiff_t reclaimed_ = 0;                        // those before it are already freed
  uint64_t reclaimedAfter_ = 0;                    // launches
  const code::CodeObject* retiredCode_ = nullptr;  // one that is held since the last launch

  FreeArgumentsAtExit<GraphVector<Task>> freeTasks_{tasks_};
  FreeArgumentsAtExit<GraphVector<Retired>> freeRetired_{retired_};
};

}  // namespace hipshot::graph
