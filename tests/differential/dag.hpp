// The model of one graph. Edges are drawn first, and then each node gets work that races with none
// of the nodes that may run beside it.

#pragma once

#include <map>

#include "conditional.hpp"
#include "streams.hpp"

namespace hipshot::differential {

struct Dag {
  static constexpr size_t kMaxNodes = 704;

  struct Node {
    enum class Kind { Work, Empty, Child, Conditional, Wait, Record, UnwatchedRecord, Destroyed };

    Kind kind = Kind::Empty;
    std::vector<size_t> dependencies;  // all earlier than itself
    std::bitset<kMaxNodes> ancestors;
    Access access;  // with that of its inner graphs
    const Work* work = nullptr;
    std::vector<Dag> inner;  // a child graph, or the bodies
    Steering steering;
    Event* event = nullptr;
    bool isEnabled = true;
  };

  // What nodes may be.
  struct Rules {
    Access allowed = kAnyAccess;
    int gpu = 0;
    bool spansGpus = false;
    Event* unwatchedEvent = nullptr;  // if they may record it
    int depth = 0;
    bool isInBody = false;
  };

  // Names a node, which may lie in the bodies of others: for each of those, its index and the
  // body's number, and then the node's own index.
  using Path = std::vector<size_t>;

  static Dag makeRandom(Writer& writer, const Rules& rules);

  Node& append(std::vector<size_t> dependencies);
  // Makes the node one of work. It stays as it is if there is none that it may do.
  void giveWork(Writer& writer, size_t index, int gpu, const Rules& rules);
  // Puts a wait before all nodes, or a record after them.
  void startWithWait(Event& event);
  void endWithRecord(Event& event);
  // Gives the node, and all nodes within it, other parameters.
  void vary(Writer& writer, std::span<const size_t> path, const Access& allowed = kAnyAccess);
  // Returns the edges that must be added to keep the order of the others.
  std::vector<std::pair<size_t, size_t>> destroy(size_t index);
  // `other` has the same shape.
  void enableAs(const Dag& other);

  Path anyPath(Writer& writer, bool entersBodies) const;
  Node& nodeAt(std::span<const size_t> path);
  Access access() const;
  bool allocates() const;
  std::vector<size_t> leaves() const;
  std::string text() const;
  // As one launch.
  void applyTo(Values& model) const;

  // With the calls that add nodes. It changes the current device.
  perf::Graph build(std::vector<NodeHandles>& handles) const;

  std::vector<Node> nodes;

 private:
  using Conditions = std::map<const Node*, unsigned>;  // those that a launch has met so far

  void giveChild(Writer& writer, size_t index, Rules rules);
  void giveBodies(Writer& writer, size_t index, int gpu, Rules rules);
  Access allowedFor(size_t index, Access allowed) const;
  void applyTo(Values& model, Conditions& conditions) const;
  static void applyConditional(const Node& node, Values& model, Conditions& conditions);
  std::vector<NodeHandles> addTo(hipGraph_t graph) const;
  static NodeHandles addConditional(const Node& node, hipGraph_t graph,
                                    std::span<const hipGraphNode_t> after);
};

}  // namespace hipshot::differential
