#include "orderings.hpp"

#include <map>
#include <set>
#include <utility>

namespace hipshot::tools::explain {
namespace {

bool shareQueue(const Graph& graph, const Vertex& one, const Vertex& other) {
  if (one.batch == kNone || other.batch == kNone) return false;
  return graph.placeOf(graph.batches[one.batch]) == graph.placeOf(graph.batches[other.batch]);
}

// `earlier` is the dispatch just before `later` in their queue, so no path between the two leads
// through another of its dispatches, or through an earlier stage. A long search counts as a yes.
bool mayDependOn(const Graph& graph, unsigned later, unsigned earlier) {
  constexpr size_t kMostLookedAt = 256;
  const unsigned stage = graph.batches[graph.vertices[earlier].batch].stage;
  std::set<unsigned> seen;
  for (std::vector<unsigned> open = {later}; !open.empty();) {
    const Vertex& vertex = graph.vertices[open.back()];
    open.pop_back();
    for (const unsigned dependency : vertex.dependencies) {
      if (dependency == earlier || seen.size() > kMostLookedAt) return true;
      const Vertex& other = graph.vertices[dependency];
      const bool isTooEarly =
          other.batch != kNone &&
          (graph.batches[other.batch].stage < stage ||
           (other.argumentBytes != 0 && shareQueue(graph, other, graph.vertices[later])));
      if (!isTooEarly && seen.insert(dependency).second) open.push_back(dependency);
    }
  }
  return false;
}

}  // namespace

std::vector<Ordering> orderingsOf(const Graph& graph) {
  using enum Ordering::Kind;
  std::vector<Ordering> orderings;
  std::map<unsigned, unsigned> completers;
  for (unsigned vertex = 0; vertex < graph.vertices.size(); ++vertex) {
    completers[graph.vertices[vertex].signal] = vertex;
  }
  for (unsigned vertex = 0; vertex < graph.vertices.size(); ++vertex) {
    const Vertex& later = graph.vertices[vertex];
    for (const unsigned signal : later.waits) {
      const auto completer = completers.find(signal);  // An event's is outside the graph.
      if (completer != completers.end()) orderings.push_back({completer->second, vertex, Wait});
    }
    for (const unsigned dependency : later.dependencies) {
      orderings.push_back({dependency, vertex,
                           shareQueue(graph, graph.vertices[dependency], later) ? InQueue : Free});
    }
  }
  std::map<std::string, unsigned> lastOn;
  for (const Batch& batch : graph.batches) {
    if (batch.role == Role::Branch) lastOn.clear();
    for (const Packet& packet : batch.packets) {
      if (packet.vertex == kNone) continue;
      const auto vertex = static_cast<unsigned>(packet.vertex);
      const auto [last, isFirst] = lastOn.try_emplace(graph.placeOf(batch), vertex);
      const unsigned before = std::exchange(last->second, vertex);
      if (!isFirst && !mayDependOn(graph, vertex, before)) {
        orderings.push_back({before, vertex, SharedQueue});
      }
    }
  }
  return orderings;
}

}  // namespace hipshot::tools::explain
