#include "graph/store/memory_nodes.hpp"

#include "pool/graph_heap.hpp"

namespace hipshot::graph {

void admitMemoryNode(const Graph& graph, const work::Operation& operation) {
  require(graph.parent() == nullptr, hipErrorNotSupported,
          "a child graph cannot allocate or free memory");
  const auto lock = pool::GraphHeap::get().lock();
  if (const auto* allocate = std::get_if<work::Allocate>(&operation)) {
    allocate->buffer->allocatingGraph = graph.handle();
    return;
  }
  pool::GraphBuffer& buffer = *std::get<work::Free>(operation).buffer;
  std::erase_if(buffer.freeingGraphs, [&](hipGraph_t other) {
    require(other != graph.handle() && other != buffer.allocatingGraph,
            "that memory has a free node already");
    return Graph::find(other) == nullptr;
  });
  buffer.freeingGraphs.push_back(graph.handle());
}

}  // namespace hipshot::graph
