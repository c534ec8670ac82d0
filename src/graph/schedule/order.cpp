#include "graph/schedule/order.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "graph/schedule/dependents.hpp"

namespace hipshot::graph {

using work::Route;
using Kind = Route::Kind;
using Bound = Topology::Bound;

// Level by level, so that branches advance together. A host step or an event wait can stall, and
// would hold up what follows in its lane, so those come as late as they can. Copies among the roots
// keep their turn: stock makes them during the call, and programs rely on that for an edge. A
// conditional node can stall for any length of time, so it comes later still, and all within it
// comes before the next that is waiting.
GraphVector<Vertex> topologicalOrder(const Topology& topology, std::span<const Route> routes,
                                     std::span<const int8_t> ranks) {
  const size_t size = topology.size();
  GraphVector<Vertex> order;
  if (topology.isChainInOrder()) {
    order.resize(size);
    std::iota(order.begin(), order.end(), 0);
    return order;
  }
  Dependents dependents(topology);
  order.reserve(size);
  order.push_back(topology.root().entry);
  GraphVector<Vertex> late;
  GraphVector<Vertex> forks;
  // For each open conditional node, the part of `forks` that waits outside it.
  GraphVector<std::pair<size_t, size_t>> outside;
  for (size_t next = 0, nextLate = 0, nextFork = 0; next < order.size(); ++next) {
    if (routes[order[next]].kind == Kind::Branch) {
      outside.emplace_back(std::exchange(nextFork, forks.size()), forks.size());
    } else if (topology.boundOf(order[next]) == Bound::Merge) {
      nextFork = outside.back().first;
      forks.resize(outside.back().second);
      outside.pop_back();
    }
    const ptrdiff_t firstReady = std::ssize(order);
    dependents.finish(order[next], [&](Vertex dependent) {
      const bool isRootCopy = next == 0 && topology.typeOf(dependent) == hipGraphNodeTypeMemcpy;
      const Kind kind = routes[dependent].kind;
      const bool canStall = (kind == Kind::Host && !isRootCopy) || kind == Kind::EventWait;
      GraphVector<Vertex>& queue = canStall ? late : order;
      (kind == Kind::Branch ? forks : queue).push_back(dependent);
    });
    // The first to be placed takes the lane that they leave.
    if (!ranks.empty() && std::ssize(order) - firstReady > 1) {
      std::ranges::sort(order.begin() + firstReady, order.end(), {},
                        [&](Vertex vertex) { return std::pair(-ranks[vertex], vertex); });
    }
    if (next + 1 != order.size()) continue;
    if (nextLate < late.size()) {
      order.push_back(late[nextLate++]);
    } else if (nextFork < forks.size()) {
      order.push_back(forks[nextFork++]);
    }
  }
  require(order.size() == size, "the graph has a cycle");
  return order;
}

}  // namespace hipshot::graph
