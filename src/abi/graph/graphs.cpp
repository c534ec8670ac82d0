// Graph templates as a whole: their making, their edges and the queries on their shape.

#include <algorithm>
#include <fstream>

#include "abi/graph/nodes.hpp"
#include "graph/store/dot.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using graph::Edge;
using graph::Graph;
using graph::Node;

namespace {

// The answer to a query for a list of `total` nodes. Without an array it is that number. With one
// it is as many as fit, which the caller appends, then nulls.
class NodeList {
 public:
  NodeList(hipGraphNode_t* array, size_t& count, size_t total) : next_(array), end_(array) {
    if (array != nullptr) {
      total = std::min(total, count);
      end_ += total;
      std::fill(end_, array + count, nullptr);
    }
    count = total;
  }

  bool isFull() const { return next_ == end_; }
  void append(const Node& node) { *next_++ = node.handle; }

 private:
  hipGraphNode_t* next_;
  hipGraphNode_t* end_;
};

template <class Edges>
void listEnds(const Node& node, Edges Node::* side, Node* Edge::* end, hipGraphNode_t* array,
              size_t* count) {
  const HeldGraph held(*node.graph);
  const Edges& edges = node.*side;
  NodeList list(array, deref(count), edges.size());
  for (auto edge = edges.begin(); !list.isFull(); ++edge) list.append(*((*edge).*end));
}

}  // namespace

hipError_t hipGraphCreate(hipGraph_t* graph, unsigned flags) {
  return call([&] {
    hipGraph_t& created = deref(graph);
    require(flags == 0, "a graph takes no flags");
    created = Graph::create().release()->handle();
  });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return call([&] {
    Graph& doomed = graphOf(graph, graph == nullptr ? hipErrorInvalidValue : hipErrorIllegalState);
    require(doomed.parent() == nullptr, "a child graph belongs to its node");
    require(doomed.captures == 0, hipErrorIllegalState, "a stream is capturing into the graph");
    graph::DestroyGraph()(&doomed);
  });
}

hipError_t hipGraphClone(hipGraph_t* clone, hipGraph_t original) {
  return call([&] {
    hipGraph_t& created = deref(clone);
    created = HeldGraph(original)->clone().release()->handle();
  });
}

hipError_t hipGraphNodeFindInClone(hipGraphNode_t* copy, hipGraphNode_t original,
                                   hipGraph_t clone) {
  return call([&] {
    const Node* found = graphOf(clone).findCopyOf(nodeOf(original));
    require(found != nullptr, "that graph has no copy of the node");
    deref(copy) = found->handle;
  });
}

hipError_t hipGraphDestroyNode(hipGraphNode_t node) {
  return call([&] {
    Node& doomed = nodeOf(node);
    HeldGraph(*doomed.graph)->destroyNode(doomed);
  });
}

hipError_t hipGraphAddDependencies(hipGraph_t graph, const hipGraphNode_t* from,
                                   const hipGraphNode_t* to, size_t count) {
  return call([&] { HeldGraph(graph)->addEdges(nodeListOf(from, count), nodeListOf(to, count)); });
}

hipError_t hipGraphRemoveDependencies(hipGraph_t graph, const hipGraphNode_t* from,
                                      const hipGraphNode_t* to, size_t count) {
  return call(
      [&] { HeldGraph(graph)->removeEdges(nodeListOf(from, count), nodeListOf(to, count)); });
}

hipError_t hipGraphGetNodes(hipGraph_t graph, hipGraphNode_t* nodes, size_t* count) {
  return call([&] {
    const HeldGraph asked(graph);
    NodeList list(nodes, deref(count), asked->nodes().size());
    for (auto node = asked->nodes().begin(); !list.isFull(); ++node) list.append(*node);
  });
}

hipError_t hipGraphGetRootNodes(hipGraph_t graph, hipGraphNode_t* roots, size_t* count) {
  return call([&] {
    const HeldGraph asked(graph);
    NodeList list(roots, deref(count), asked->rootCount());
    for (auto node = asked->nodes().begin(); !list.isFull(); ++node) {
      if ((*node).incoming.empty()) list.append(*node);
    }
  });
}

hipError_t hipGraphGetEdges(hipGraph_t graph, hipGraphNode_t* from, hipGraphNode_t* to,
                            size_t* count) {
  return call([&] {
    const HeldGraph asked(graph);
    require((from == nullptr) == (to == nullptr), "edges need both arrays or neither");
    size_t room = deref(count);
    NodeList tails(from, room, asked->edgeCount());
    NodeList heads(to, *count, asked->edgeCount());
    for (auto node = asked->nodes().begin(); !heads.isFull(); ++node) {
      for (const Edge& edge : (*node).outgoing) {
        tails.append(*edge.from);
        heads.append(*edge.to);
        if (heads.isFull()) break;
      }
    }
  });
}

hipError_t hipGraphNodeGetDependencies(hipGraphNode_t node, hipGraphNode_t* dependencies,
                                       size_t* count) {
  return call([&] { listEnds(nodeOf(node), &Node::incoming, &Edge::from, dependencies, count); });
}

hipError_t hipGraphNodeGetDependentNodes(hipGraphNode_t node, hipGraphNode_t* dependents,
                                         size_t* count) {
  return call([&] { listEnds(nodeOf(node), &Node::outgoing, &Edge::to, dependents, count); });
}

hipError_t hipGraphNodeGetType(hipGraphNode_t node, hipGraphNodeType* type) {
  return call([&] { deref(type) = nodeOf(node).type; });
}

hipError_t hipGraphDebugDotPrint(hipGraph_t graph, const char* path, unsigned flags) {
  return call([&] {
    require(path != nullptr, "the path is null");
    const std::string dot = graph::toDot(*HeldGraph(graph), flags);
    std::ofstream file(path);
    file << dot;
    file.close();
    if (!file) fail(hipErrorOperatingSystem, std::string("cannot write ") + path);
  });
}
