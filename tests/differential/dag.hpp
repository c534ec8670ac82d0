// The model of one graph. Edges are drawn first, and then each node gets work that races with none
// of the nodes that may run beside it.

#pragma once

#include "streams.hpp"

namespace hipshot::differential {

struct Dag {
  static constexpr size_t kMaxNodes = 64;

  struct Node {
    enum class Kind { Work, Empty, Child, Wait, Record, Destroyed };

    Kind kind = Kind::Empty;
    std::vector<size_t> dependencies;  // all earlier than itself
    std::bitset<kMaxNodes> ancestors;
    const Work* work = nullptr;
    std::vector<Dag> child;  // at most one
    Event* event = nullptr;
    bool isEnabled = true;
  };

  // What nodes may be.
  struct Rules {
    Access allowed = kAnyAccess;
    int gpu = 0;
    bool spansGpus = false;
    int depth = 0;
  };

  static Dag makeRandom(Writer& writer, const Rules& rules);

  Node& append(std::vector<size_t> dependencies);
  // Makes the node one of work. It stays as it is if there is none that it may do.
  void giveWork(Writer& writer, size_t index, int gpu, const Rules& rules);
  // Puts a wait before all nodes, or a record after them.
  void startWithWait(Event& event);
  void endWithRecord(Event& event);
  // Gives the node, or all nodes of its child, other parameters.
  void vary(Writer& writer, size_t index, Access allowed = kAnyAccess);
  // Returns the edges that must be added to keep the order of the others.
  std::vector<std::pair<size_t, size_t>> destroy(size_t index);

  Access access() const;
  bool allocates() const;
  std::vector<size_t> leaves() const;
  std::string text() const;
  void applyTo(Values& model) const;

  // With the calls that add nodes. It changes the current device.
  perf::Graph build(std::vector<NodeHandles>& handles) const;

  std::vector<Node> nodes;

 private:
  Access allowedFor(size_t index, Access allowed) const;
};

}  // namespace hipshot::differential
