// A random capture: work in several streams that fork and join. It can be written again with other
// parameters, as programs do that capture anew and update their exec.

#pragma once

#include "dag.hpp"

namespace hipshot::differential {

// What steps make of a Dag.
struct Template {
  hipGraphNode_t nodeAt(std::span<const size_t> path) const {
    const NodeHandles* node = &nodes[path[0]];
    for (size_t at = 1; at < path.size(); at += 2) node = &node->bodies[path[at]][path[at + 1]];
    return node->last;
  }

  perf::Graph graph;
  std::vector<NodeHandles> nodes;
};

class Capture {
 public:
  // Fills `dag` with the graph that it makes.
  Capture(Writer& writer, Streams& streams, Dag& dag);

  int gpu() const { return members_[0]->gpu; }

  // `dag` is that graph, with any parameters. Steps that use `result` name `objects`.
  void write(const Dag& dag, Template& result, Objects objects) const;

 private:
  // Without a leader, the graph's next node.
  struct Move {
    Stream* stream;
    Stream* leader = nullptr;
  };

  Writer* writer_;
  Streams* streams_;
  std::vector<Stream*> members_;  // the origin first
  std::vector<Move> moves_;
};

}  // namespace hipshot::differential
