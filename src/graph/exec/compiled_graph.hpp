#pragma once

#include <memory>

#include "channel/launches_in_flight.hpp"
#include "graph/exec/held_code.hpp"
#include "graph/exec/learner.hpp"
#include "graph/exec/task.hpp"
#include "graph/schedule/schedule.hpp"
#include "publication/publication.hpp"

namespace hipshot::graph {

// A graph as packets and kernel arguments. compiled_graph.cpp makes and launches it, batches.cpp
// forms its packets, edits.cpp changes it, and tracing.cpp serves its observers.
//
// Lifetime:  it must outlive its launches, and the topology must outlive it. Arguments never change
//            once launched: an edit writes a new copy, and the old one goes after its last launch.
// Threading: its owner locks.
class CompiledGraph {
 public:
  struct Change {
    Task task;
    Vertex vertex;
    const work::Operation* operation;  // the task's, for the length of the call
    // The queue that the arguments are for, if they depend on it. Null if it is not known yet.
    const device::Queue* queue = nullptr;
  };

  // The graph begins and ends on `home`.
  CompiledGraph(const Topology& topology, device::Device& home);

  // `nodes` are by vertex. `prologue` may be null, and otherwise comes before all of them. `ranks`
  // are as ScheduleOptions has them.
  void compile(std::span<const Node* const> nodes, Ref<const work::Work> prologue,
               GraphVector<int8_t> ranks);

  device::Device& home() const { return *commands_.home; }
  const Task& task(Vertex vertex) const { return tasks_[vertex]; }
  const channel::Point& lastLaunch() const { return launches_.last(); }
  // About what it holds, on the host and on GPUs.
  size_t bytes() const;

  // All of the changes or none. They name different vertices.
  void apply(std::span<Change> changes);
  void setEnabled(Vertex vertex, bool enabled);

  // Finishes what edits have left to do: forms their packets and flushes their arguments. If one
  // has changed a route or a condition, as when a copy turns from pinned to pageable memory, the
  // graph is scheduled anew.
  void prepare() {
    if (!isPrepared_) finishEdits();
  }
  // The same before a launch, which may also be the time for a learnt or a traced schedule.
  void prepareLaunch() {
    if (isObserved() || isTraced_) [[unlikely]] {
      return prepareObservedLaunch();
    }
    if (isLearning_) [[unlikely]] {
      consultLearner();
    }
    prepare();
  }

  // The rest need the graph to be prepared.
  bool copiesPageable() const { return commands_.pageableCopies != 0; }
  std::span<const channel::Commands::EventSignal> events() const { return commands_.events; }

  // Does now what the first launch on that channel would have to.
  void prepareFor(channel::Channel& channel);
  // The channel must be behind the last launch.
  void launch(channel::Channel& channel);

  // For `hipshot explain`; in report.cpp.
  void reportIfAsked();

 private:
  static constexpr size_t kMostPatchedInPlace = 16;
  static constexpr size_t kMostToggledInPlace = 4;

  struct BatchState {
    aql::Batch* batch;
    bool isStale = false;
    uint32_t nextStale = Placement::kNone;
  };

  // compiled_graph.cpp
  void createTasks(std::span<const Node* const> nodes, Ref<const work::Work> prologue);
  void allocateArguments(Task& task, TaskSlabs& slabs);
  void writeArguments(Task& task, const work::Operation& operation, const device::Queue* queue);
  void schedule();
  void finishBatches();
  void flushArguments();
  void consultLearner();
  void bindQueues(const channel::Channel::Pin& pin);

  // batches.cpp
  void createBatches();
  void noteSubject(const BatchLayout& layout, aql::Batch& batch);
  void noteLane(aql::Lane lane);
  void markStale(uint32_t position) noexcept;
  void formStaleBatches();
  aql::Batch& writableBatch(uint32_t position);
  channel::Subjects& writableSubjects();
  void form(uint32_t position);
  void formPackets(const BatchLayout& layout, aql::Batch& batch);
  void formHostStep(Vertex vertex, aql::Batch& batch);
  void replaceDispatch(Vertex vertex);
  bool tryToggleInPlace(Vertex vertex, bool enabled);

  // edits.cpp
  void noteEdit(Vertex vertex, bool keepsPacketsInPlace) noexcept;
  void forgetLesson() noexcept;
  void finishEdits();

  // tracing.cpp
  void prepareObservedLaunch();
  const channel::TracedGraph& tracedGraph();

  // What a launch touches comes first.
  bool isPrepared_ = false;
  bool isLearning_ = false;
  bool isTraced_ = false;         // Each dispatch then has a signal, for its timestamps.
  bool needsNewSchedule_ = true;  // Until it has one, the batches and the commands mean nothing.
  channel::LaunchRequest nextLaunch_;
  std::unique_ptr<publication::Publication> publication_;
  uint64_t* reportedLaunches_ = nullptr;  // in the file of `hipshot explain`
  channel::LaunchesInFlight launches_;
  channel::Commands commands_;

  const Topology& topology_;
  HeldCode code_;
  GraphVector<Task> tasks_;  // by vertex
  GraphVector<int8_t> ranks_;
  Schedule schedule_;
  std::unique_ptr<Learner> learner_;  // null unless the graph suits one
  Ref<const channel::GraphInFile> inFile_;
  Ref<const channel::TracedGraph> traced_;  // null until a launch needs it
  GraphVector<BatchState> batches_;
  uint32_t firstStale_ = Placement::kNone;
  uint16_t editedCount_ = 0;
  uint16_t toggledCount_ = 0;                         // in place, since the last launch
  std::array<Vertex, kMostPatchedInPlace> edited_{};  // kernels whose packets can stay in place
  device::DeviceSet unflushedDevices_;
  size_t argumentBytes_ = 0;  // at instantiation
  // By vertex, the queue that its arguments name. It is empty unless some kernel takes its queue's
  // address, as unoptimised ones do.
  GraphVector<const hsa_queue_t*> namedQueues_;

  FreeArgumentsAtExit<GraphVector<Task>> freeTasks_{tasks_};
};

}  // namespace hipshot::graph
