#pragma once

#include <memory>

#include "channel/channel.hpp"
#include "graph/schedule/topology.hpp"
#include "pool/graph_heap.hpp"

namespace hipshot::graph {

// What an exec's allocation and free nodes do. They have no packets.
//
// A buffer that the graph both allocates and frees is scratch. It shares physical memory with those
// that are freed before it is allocated, and with the scratch of other graphs in its arena. Any
// other buffer has memory of its own, so that no launch ever needs to map a buffer anew.
class MemoryPlan {
 public:
  // `nodes` are by vertex, and have no cycle. Throws if the graph has an exec already.
  MemoryPlan(const Topology& topology, std::span<const Node* const> nodes, bool freesOnLaunch);
  MemoryPlan(const MemoryPlan&) = delete;
  MemoryPlan& operator=(const MemoryPlan&) = delete;
  ~MemoryPlan() { disown(); }

  // Lets the graph be instantiated again.
  void disown();

  // Maps what a launch on `channel` would have to.
  void prepare(const channel::Channel& channel);

  // While it lives, the buffers are mapped, the channel's next launch runs after their last use,
  // and nothing else in the heap changes.
  class Turn {
   public:
    Turn(MemoryPlan& plan, channel::Channel& channel);
    void finish(const channel::Point& launch) const;

   private:
    MemoryPlan& plan_;
    const std::unique_lock<pool::GraphHeap::Mutex> lock_ = pool::GraphHeap::get().lock();
  };

 private:
  struct Scratch {
    Ref<pool::GraphBuffer> buffer;
    std::vector<uint32_t> pieces;  // which of the arena's, for each of the buffer's kinds
  };

  void shareScratch(const Topology& topology, std::span<const Node* const> nodes);
  void map(const channel::Channel& channel);

  std::vector<Scratch> scratch_;
  std::vector<Ref<pool::GraphBuffer>> leftAllocated_;
  std::vector<Ref<pool::GraphBuffer>> freed_;  // that other graphs allocate
  const bool freesOnLaunch_;
  hipGraph_t graph_ = nullptr;

  std::shared_ptr<pool::Arena> arena_;
  std::optional<uint64_t> mappedAtTrims_;
};

}  // namespace hipshot::graph
