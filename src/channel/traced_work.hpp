// The kinds of work whose timestamps the collector reads.

#pragma once

#include "channel/collector.hpp"
#include "channel/lanes.hpp"
#include "channel/launch_binding.hpp"

namespace hipshot::channel {

// An eager operation, whose packet or engine completes a marker.
class TracedOperation final : public TracedWork {
 public:
  // The packet goes to `queue`, unless it `mayTakeEngine` and gets one.
  TracedOperation(const work::Operation& operation, const device::Queue& queue, Ref<Marker> end,
                  bool mayTakeEngine);

  const Ref<Marker>& end() const { return end_; }
  bool isFinished() const override { return end_->isReached(); }
  void read(std::vector<trace::Activity>& activities) const override;

 private:
  trace::Activity activity_;
  const Ref<Marker> end_;
  const bool mayTakeEngine_;
};

// An exec's place in the trace file, which ends with the exec and its launches.
class GraphInFile : public RefCounted<GraphInFile> {
 public:
  GraphInFile(uint32_t vertexCount, std::span<const trace::Edge> edges);
  ~GraphInFile();

  const trace::GraphId id;
  mutable uint64_t launches = 0;  // under its exec's lock
};

// What the signals of a graph's dispatches stand for. An edit makes a new one.
struct TracedGraph : RefCounted<TracedGraph> {
  struct Node {
    trace::Activity activity;  // without its queue
    uint32_t signal;
    bool mayTakeEngine;
  };

  Ref<const GraphInFile> inFile;  // null without a trace file
  std::vector<Node> nodes;        // by signal
};

class TracedLaunch final : public TracedWork {
 public:
  // The graph's lanes must have been claimed, and the launch takes the timeline's next ticket.
  TracedLaunch(const TracedGraph& graph, const Commands& commands, const Lanes& lanes,
               Timeline& timeline, Ref<const LaunchBinding> binding);

  // A loop has finished a round, whose signals are about to serve again.
  void noteRound(uint32_t firstSignal, uint32_t signalCount) const noexcept;

  bool isFinished() const override { return end_.isReached(); }
  void read(std::vector<trace::Activity>& activities) const override;
  size_t signalCount() const override { return graph_->nodes.size(); }
  Membership membership() const override;

 private:
  class Round;

  void readNodes(std::span<const TracedGraph::Node> nodes,
                 std::vector<trace::Activity>& activities) const;

  const Ref<const TracedGraph> graph_;
  const Ref<const LaunchBinding> binding_;
  const Point end_;
  const uint64_t number_;         // among its graph's launches in the file
  std::vector<uint16_t> queues_;  // ROCr's numbers for those that the nodes name
};

}  // namespace hipshot::channel
