// A random capture: work in several streams that fork and join. It can be written again with other
// parameters, as programs do that capture anew and update their exec.

#pragma once

#include "dag.hpp"

namespace hipshot::differential {

// What steps make of a Dag.
struct Template {
  perf::Graph graph;
  std::vector<NodeHandles> nodes;  // `first` is not known of captured nodes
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
