#pragma once

#include <map>
#include <memory>
#include <optional>

#include "graph/plan.hpp"
#include "stream/stream.hpp"

namespace hipshot::graph {

class MemoryPlan;

// An executable graph. It does not depend on its template, and owns no queue or pool.
//
// Ordering:  its launches run one after another, whatever their streams.
// Edits:     one applies wholly or not at all, waits for no GPU and changes no launch already made.
// Lifetime:  it may be destroyed with launches in flight, and goes when they have finished.
// Threading: any thread may launch or edit it.
class Exec {
 public:
  struct UpdateFailure {
    hipGraphExecUpdateResult reason;
    const Node* node;  // of the newer graph; may be null
  };

  // `current` is the calling thread's device.
  static hipGraphExec_t instantiate(const Graph& graph, device::Device& current, uint64_t flags);
  static Exec* find(hipGraphExec_t handle);
  void destroy();
  ~Exec();

  uint64_t flags() const { return flags_; }

  // It waits only for copies of pageable memory, as a stream does.
  void launch(stream::Stream& stream);
  // Does now whatever the next launch on `stream` would have to do first.
  void upload(stream::Stream& stream);

  // Throws unless the node was in the template when it was instantiated.
  Vertex vertexOf(const Node& node) const;
  Ref<const stream::Work> workOf(Vertex vertex) const;
  // Gives a vertex the work that `makeWork` makes, given its present one. It may throw to refuse.
  template <class MakeWork>
  void editWork(Vertex vertex, MakeWork makeWork) {
    const std::scoped_lock lock(lock_);
    const stream::Work& older = *plan_->tasks()[vertex].work;
    Plan::Change change = {{makeWork(older)}, vertex};
    if (!doTheSame(older, *change.work)) plan_->apply({&change, 1});
  }

  bool isEnabled(Vertex vertex) const;
  void setEnabled(Vertex vertex, bool enabled);

  // Takes all work from a graph of the same shape: as the whole exec, or as the child in a vertex.
  std::optional<UpdateFailure> update(const Graph& graph);
  std::optional<UpdateFailure> updateChild(Vertex child, const Graph& graph);

 private:
  Exec(const Graph& graph, GraphVector<const Node*>& nodes, device::Device& current,
       uint64_t flags);

  // By the entry of the graph that they came from.
  using HeldObjects = std::map<Vertex, UserObjects>;

  void launchOn(stream::Channel& channel);
  std::optional<UpdateFailure> update(const Topology::Scope& scope, const Graph& graph);
  void lendToLaunches(const HeldObjects& replacements);
  void replan();

  mutable SpinLock lock_;
  stream::Point lastLaunch_;
  std::unique_ptr<Plan> plan_;
  HeldObjects userObjects_;
  std::unique_ptr<MemoryPlan> memory_;  // null without allocation and free nodes
  const Topology topology_;
  const uint64_t flags_;
  hipGraphExec_t handle_ = nullptr;
};

}  // namespace hipshot::graph
