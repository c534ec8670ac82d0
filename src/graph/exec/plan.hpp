#pragma once

#include <memory>

#include "channel/channel.hpp"
#include "graph/exec/held_code.hpp"
#include "graph/exec/task.hpp"
#include "graph/schedule/schedule.hpp"
#include "publication/resident_program.hpp"

namespace hipshot::graph {

// A scheduled graph as packets and kernel arguments, and its edits.
//
// Lifetime:  it must outlive its launches, and the topology must outlive it. Arguments never change
//            once launched: an edit writes a new copy, and the old one is freed by a later edit,
//            after its last launch.
// Threading: its owner locks.
class Plan {
 public:
  struct Change : Task {
    Vertex vertex;
    const work::Operation* operation;  // the task's, for the length of the call
  };

  // `nodes` are by vertex. `prologue` may be null, and otherwise comes before all of them.
  // `fallback` is the home of a graph without dispatches.
  Plan(const Topology& topology, std::span<const Node* const> nodes, Ref<const work::Work> prologue,
       device::Device& fallback);

  const Task& task(Vertex vertex) const { return tasks_[vertex]; }
  channel::Point lastLaunch() const { return lastLaunch_; }

  // All of the changes or none. They name different vertices.
  void apply(std::span<Change> changes);
  void setEnabled(Vertex vertex, bool enabled);

  // Finishes what edits have left to do: forms their batches and flushes their arguments. If one
  // has changed a route or a condition, as when a copy turns from pinned to pageable memory, the
  // graph is scheduled anew.
  void prepare() {
    if (!isPrepared_) refresh();
  }

  // The rest are as of the last prepare(), and the last two need one after each edit.
  device::Device& home() const { return *program_.home; }
  device::DeviceSet cooperativeDevices() const { return cooperativeDevices_; }
  // If so, it can run only on the devices' normal queues.
  bool picksArgumentsByQueue() const { return picksArgumentsByQueue_; }
  bool copiesPageable() const { return program_.pageableCopies != 0; }

  // For `hipshot explain`; in report.cpp.
  void reportIfAsked() const;

  // What a launch on that queue gives its channel. Asking makes the queues that it will need.
  const channel::Program& programFor(const device::Queue& queue) {
    const channel::Program* starter = mayBeResident() ? resident_->starterFor(queue) : nullptr;
    return starter != nullptr ? *starter : program_;
  }

  channel::Point launch(channel::Channel& channel) {
    mayReclaim_ = true;
    return lastLaunch_ = channel.launch(programFor(channel.queue()));
  }

 private:
  // The arguments of a task that an edit replaced.
  struct Retired : Task {
    channel::Point lastUse;
  };

  struct RunState {
    aql::Batch* batch;
    bool isStale = false;
    uint32_t nextStale = Step::kNone;
  };

  // The publisher kernel patches no arguments. It may also wait for room in a ring, and a
  // cooperative grid in that ring could be waiting for the kernel's place on the GPU.
  bool mayBeResident() const {
    return resident_ && !picksArgumentsByQueue_ && cooperativeDevices_.isEmpty();
  }

  template <class T, class OperationOf>
  void writeArguments(std::span<T> tasks, OperationOf operationOf);
  void reschedule();
  uint32_t patchesOf(const Run& run) const;
  void createBatches();
  void markStale(uint32_t run) noexcept;
  void noteEdit(Vertex vertex) noexcept;
  aql::Batch& writableBatch(uint32_t run);
  void reclaim();
  void refresh();
  void form(uint32_t run);
  void formHostStep(aql::Batch& batch, Vertex vertex);

  // What a launch touches comes first.
  bool isPrepared_ = false;
  bool picksArgumentsByQueue_ = false;  // some dispatch does, or did
  bool mayReclaim_ = false;             // there has been a launch since the last try
  bool needsNewSchedule_ = true;        // Until it has one, the runs and the program mean nothing.
  uint32_t firstStale_ = Step::kNone;
  device::DeviceSet cooperativeDevices_;
  channel::Point lastLaunch_;
  std::unique_ptr<publication::ResidentProgram> resident_;  // null if the host always publishes
  channel::Program program_;

  const Topology& topology_;
  HeldCode code_;
  GraphVector<Task> tasks_;  // by vertex
  Schedule schedule_;
  GraphVector<RunState> runs_;
  device::DeviceSet unflushedDevices_;
  GraphVector<Retired> retired_;  // oldest first
  ptrdiff_t reclaimed_ = 0;       // those before it are already freed

  FreeArgumentsAtExit<GraphVector<Task>> freeTasks_{tasks_};
  FreeArgumentsAtExit<GraphVector<Retired>> freeRetired_{retired_};
};

}  // namespace hipshot::graph
