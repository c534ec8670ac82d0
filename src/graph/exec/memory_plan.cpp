#include "graph/exec/memory_plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>

namespace hipshot::graph {
namespace {

using pool::GraphBuffer;
using pool::GraphHeap;
using pool::PieceKind;

// The graphs with memory nodes that have an exec. The heap's lock guards it.
struct InstantiatedGraphs : std::set<hipGraph_t> {};

template <class Step>
GraphBuffer* bufferOf(const Node* node) {
  const Step* step = node != nullptr ? node->operation<Step>() : nullptr;
  return step != nullptr ? static_cast<GraphBuffer*>(step->buffer) : nullptr;
}

// Each vertex comes before all that it depends on.
std::vector<Vertex> reverseOrderOf(const Topology& topology) {
  std::vector<uint32_t> dependents(topology.size());
  for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
    for (const Vertex dependency : topology.dependenciesOf(vertex)) ++dependents[dependency];
  }
  std::vector<Vertex> order = {topology.root().exit};
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Vertex dependency : topology.dependenciesOf(order[next])) {
      if (--dependents[dependency] == 0) order.push_back(dependency);
    }
  }
  return order;
}

}  // namespace

MemoryPlan::MemoryPlan(const Topology& topology, std::span<const Node* const> nodes,
                       bool freesOnLaunch)
    : freesOnLaunch_(freesOnLaunch) {
  shareScratch(topology, nodes);
  const auto lock = GraphHeap::get().lock();
  require(immortal<InstantiatedGraphs>().insert(topology.root().graph).second, hipErrorNotSupported,
          "a graph that allocates or frees memory has one exec at a time");
  graph_ = topology.root().graph;
}

void MemoryPlan::disown() {
  const auto lock = GraphHeap::get().lock();
  immortal<InstantiatedGraphs>().erase(std::exchange(graph_, nullptr));
}

// Sorts the buffers, and numbers the pieces of scratch. Each vertex hands the pieces that are free
// after it to one dependent, its heir, so they only ever reach vertices that run after their free.
void MemoryPlan::shareScratch(const Topology& topology, std::span<const Node* const> nodes) {
  std::unordered_map<const GraphBuffer*, size_t> scratchIndex;
  for (const Node* node : nodes) {
    GraphBuffer* buffer = bufferOf<work::Free>(node);
    if (buffer == nullptr) continue;
    if (buffer->allocatingGraph == topology.root().graph) {
      scratchIndex[buffer] = scratch_.size();
      scratch_.push_back({Ref(buffer)});
    } else {
      freed_.emplace_back(buffer);
    }
  }

  // An heir lies on a path with the most allocations still to come.
  const std::vector<Vertex> order = reverseOrderOf(topology);
  std::vector<Vertex> heirs(topology.size(), topology.root().exit);
  std::vector<uint32_t> toCome(topology.size());
  for (const Vertex vertex : order) {
    if (scratchIndex.contains(bufferOf<work::Allocate>(nodes[vertex]))) ++toCome[vertex];
    for (const Vertex dependency : topology.dependenciesOf(vertex)) {
      if (toCome[vertex] <= toCome[dependency]) continue;
      toCome[dependency] = toCome[vertex];
      heirs[dependency] = vertex;
    }
  }

  std::vector<std::multimap<PieceKind, uint32_t>> freeAt(topology.size());
  std::map<PieceKind, uint32_t> counts;
  for (size_t position = order.size() - 1; position > 0; --position) {
    const Vertex vertex = order[position];
    auto& free = freeAt[vertex];
    if (GraphBuffer* buffer = bufferOf<work::Allocate>(nodes[vertex])) {
      if (!scratchIndex.contains(buffer)) {
        leftAllocated_.emplace_back(buffer);
      } else {
        for (const PieceKind& kind : buffer->pieceKinds()) {
          const auto reused = free.extract(kind);
          scratch_[scratchIndex[buffer]].pieces.push_back(reused ? reused.mapped()
                                                                 : counts[kind]++);
        }
      }
    } else if (const auto found = scratchIndex.find(bufferOf<work::Free>(nodes[vertex]));
               found != scratchIndex.end()) {
      const Scratch& scratch = scratch_[found->second];
      for (size_t i = 0; i < scratch.pieces.size(); ++i) {
        free.emplace(scratch.buffer->pieceKinds()[i], scratch.pieces[i]);
      }
    }
    auto& inherited = freeAt[heirs[vertex]];
    if (inherited.size() < free.size()) inherited.swap(free);
    inherited.merge(free);
  }
}

void MemoryPlan::prepare(const channel::Channel& channel) {
  GraphHeap& heap = GraphHeap::get();
  const auto lock = heap.lock();
  if (mappedAtTrims_ == heap.trims()) return;
  heap.mapTogether([&] { map(channel); });
  mappedAtTrims_ = heap.trims();
}

// Scratch that is still mapped may be in use, by this exec or an earlier one of its graph, and
// stays as it is. That is safe because such a graph never loses an edge. The rest then shares
// nothing.
void MemoryPlan::map(const channel::Channel& channel) {
  GraphHeap& heap = GraphHeap::get();
  const auto kept = std::ranges::find_if(
      scratch_, [](const Scratch& scratch) { return scratch.buffer->arena() != nullptr; });
  const bool shares = kept == scratch_.end();
  if (!scratch_.empty()) arena_ = shares ? heap.arenaOf(channel) : kept->buffer->arena();

  const auto mapBuffer = [&](GraphBuffer& buffer, const uint32_t* shared) {
    if (buffer.isMapped()) return;
    memory::AddressRange::Pieces pieces;
    for (const PieceKind& kind : buffer.pieceKinds()) {
      pieces.push_back(shared ? heap.sharedPiece(*arena_, kind, *shared++) : heap.takePiece(kind));
    }
    buffer.map(pieces);
  };
  for (const Scratch& scratch : scratch_) {
    mapBuffer(*scratch.buffer, shares ? scratch.pieces.data() : nullptr);
    scratch.buffer->joinArena(arena_);
  }
  for (const auto& buffer : leftAllocated_) mapBuffer(*buffer, nullptr);
}

MemoryPlan::Turn::Turn(MemoryPlan& plan, channel::Channel& channel) : plan_(plan) {
  require(
      plan.freesOnLaunch_ || std::ranges::none_of(plan.leftAllocated_, &GraphBuffer::isAllocated),
      "what the graph's last launch allocated has not been freed");
  require(std::ranges::all_of(plan.freed_, &GraphBuffer::isAllocated),
          "the graph frees memory that is not allocated");
  plan.prepare(channel);
  if (plan.arena_) channel.follow(plan.arena_->lastUse);
  for (const auto& buffer : plan.leftAllocated_) channel.follow(buffer->lastUse());
  for (const auto& buffer : plan.freed_) channel.follow(buffer->lastUse());
}

void MemoryPlan::Turn::finish(const channel::Point& launch) const {
  if (plan_.arena_) plan_.arena_->lastUse = launch;
  for (const auto& buffer : plan_.leftAllocated_) buffer->markAllocated(launch);
  for (const auto& buffer : plan_.freed_) buffer->markFreed(launch);
}

}  // namespace hipshot::graph
