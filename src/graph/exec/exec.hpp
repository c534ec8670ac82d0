#pragma once

#include <map>
#include <memory>
#include <optional>

#include "graph/exec/compiled_graph.hpp"
#include "graph/exec/conditions.hpp"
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

  // It waits only at the limit on running ahead, for copies of pageable memory, and under a tool.
  void launch(stream::Stream& stream);
  // Does now whatever the next launch on `stream` would have to do first.
  void upload(stream::Stream& stream);

  // Throws unless the node was in the template when it was instantiated.
  Vertex vertexOf(const Node& node) const;
  // For any vertex but a kernel's, which may keep no work.
  Ref<const work::Work> workOf(Vertex vertex) const;
  void setWork(Vertex vertex, const work::Work& work);
  // Gives a kernel's vertex the operation() of what `pack` returns, given the device and whether
  // the launch is cooperative. Neither can change.
  template <class Pack>
  void setLaunch(Vertex vertex, Pack pack) {
    const std::scoped_lock lock(lock_);
    const Task& older = compiled_.task(vertex);
    const auto launch = pack(*older.kernel()->device, older.isCooperative());
    replace(vertex, launch.operation(), nullptr);
  }

  bool isEnabled(Vertex vertex) const;
  void setEnabled(Vertex vertex, bool enabled);

  // Takes all work from a graph of the same shape: as the whole exec, or as the child in a vertex.
  std::optional<UpdateFailure> update(const Graph& graph);
  std::optional<UpdateFailure> updateChild(Vertex child, const Graph& graph);

 private:
  Exec(Topology topology, device::Device& home, uint64_t flags);

  // By the exit of the graph that they came from.
  using HeldObjects = std::map<Vertex, UserObjects>;

  void launchInTurn(channel::Channel& channel);
  void finishLaunch(stream::Stream& stream, channel::Channel& own, std::unique_lock<FastMutex> lock,
                    std::optional<channel::Channel::CallersTurn>& turn);
  void replace(Vertex vertex, const work::Operation& operation, const work::Work* work);
  std::optional<UpdateFailure> update(const Topology::Subgraph& subgraph, const Graph& graph);
  void lendToLaunches(const HeldObjects& replacements);

  const Topology topology_;
  HeldObjects userObjects_;
  Conditions conditions_;
  std::unique_ptr<MemoryPlan> memory_;  // null without allocation and free nodes
  device::Device& home_;
  mutable FastMutex lock_;
  CompiledGraph compiled_;
  const uint64_t flags_;
  hipGraphExec_t handle_ = nullptr;
};

}  // namespace hipshot::graph
