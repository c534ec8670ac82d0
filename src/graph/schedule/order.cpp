#include "graph/schedule/order.hpp"

#include <numeric>
#include <utility>

namespace hipshot::graph {

using work::Route;
using Kind = Route::Kind;
using Bound = Topology::Bound;

// Level by level, so that branches advance together. A launch can stall at a host step or an event
// wait, and publishes nothing past it meanwhile, so those come as late as they can. Copies among
// the roots keep their turn: stock makes them during the call, and programs rely on that for an
// edge. A conditional node can stall for any length of time, so it comes later still, and all
// within it comes before the next that is waiting.
GraphVector<Vertex> topologicalOrder(const Topology& topology, std::span<const Route> routes) {
  const size_t size = topology.size();
  GraphVector<uint32_t> scratch(2 * size + 1 + topology.edgeCount());
  const std::span unmet(scratch.data(), size);
  const std::span firstDependent(scratch.data() + size, size + 1);
  const std::span dependents(scratch.data() + 2 * size + 1, topology.edgeCount());
  for (Vertex vertex = 0; vertex < size; ++vertex) {
    unmet[vertex] = topology.dependenciesOf(vertex).size();
    for (const Vertex dependency : topology.dependenciesOf(vertex)) ++firstDependent[dependency];
  }
  std::partial_sum(firstDependent.begin(), firstDependent.end(), firstDependent.begin());
  for (Vertex vertex = size; vertex-- > 0;) {
    for (const Vertex dependency : topology.dependenciesOf(vertex)) {
      dependents[--firstDependent[dependency]] = vertex;
    }
  }

  GraphVector<Vertex> order;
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
    for (uint32_t i = firstDependent[order[next]]; i < firstDependent[order[next] + 1]; ++i) {
      const Vertex dependent = dependents[i];
      if (--unmet[dependent] != 0) continue;
      const bool isRootCopy = next == 0 && topology.typeOf(dependent) == hipGraphNodeTypeMemcpy;
      const Kind kind = routes[dependent].kind;
      const bool canStall = (kind == Kind::Host && !isRootCopy) || kind == Kind::EventWait;
      GraphVector<Vertex>& queue = canStall ? late : order;
      (kind == Kind::Branch ? forks : queue).push_back(dependent);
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
