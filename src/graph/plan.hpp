#pragma once

#include <vector>

#include "graph/schedule.hpp"
#include "stream/channel.hpp"

namespace hipshot::graph {

// A scheduled graph as packets and kernel arguments, and the edits that keep its schedule.
//
// Lifetime:  it must outlive its launches. Arguments never change once launched: an edit writes a
//            new copy, and the old one is freed by a later edit, after its last launch.
// Threading: its owner locks.
class Plan {
 public:
  // What one vertex does. Null work does nothing.
  struct Task {
    Ref<const stream::Work> work;
    bool enabled = true;
  };

  struct Change {
    Vertex vertex;
    Ref<const stream::Work> work;
  };

  // `tasks` are by vertex. `fallback` is the home of a graph without dispatches.
  Plan(const Topology& topology, std::vector<Task> tasks, device::Device& fallback);

  const std::vector<Task>& tasks() const { return tasks_; }
  device::Device& home() const { return *program_.home; }
  // One bit for each device that it has a cooperative dispatch on.
  uint64_t cooperativeDevices() const { return cooperativeDevices_; }

  stream::Point lastLaunch() const { return lastLaunch_; }

  // All of the changes or none. They name different vertices, and keep each one's route.
  void apply(std::span<Change> changes);
  void setEnabled(Vertex vertex, bool enabled);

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
  // The arguments of one dispatch.
  struct Arguments {
    aql::KernargSlabs::Block block;
    uint32_t queueStride = 0;  // not zero: the block has a copy for each hardware queue
    uint8_t device = 0;
    uint64_t writtenAfter = 0;  // launches
  };

  // Frees its blocks, which the GPU must have finished with.
  struct OwnedArguments : std::vector<Arguments> {
    using vector::vector;
    OwnedArguments(const OwnedArguments&) = delete;
    ~OwnedArguments();
  };

  struct Retired {
    stream::Point lastUse;
    Ref<const stream::Work> work;  // keeps the code loaded
  };

  struct RunState {
    aql::Batch* batch;
    bool isStale = false;
    uint32_t nextStale = Step::kNone;
  };

  template <class WorkOf>
  void writeArguments(std::span<Arguments> arguments, WorkOf workOf);
  void createBatches();
  void markStale(Vertex vertex);
  void reclaim();
  void refresh();
  void form(uint32_t run);

  std::vector<Task> tasks_;
  Schedule schedule_;
  OwnedArguments arguments_;  // by vertex
  stream::Program program_;
  std::vector<RunState> runs_;
  uint64_t cooperativeDevices_ = 0;

  uint32_t firstStale_ = Step::kNone;
  uint64_t unflushedDevices_ = 0;
  uint64_t launches_ = 0;
  stream::Point lastLaunch_;

  // Side by side, oldest first. Those before `reclaimed_` are already freed.
  std::vector<Retired> retired_;
  OwnedArguments retiredArguments_;
  size_t reclaimed_ = 0;
};

}  // namespace hipshot::graph
