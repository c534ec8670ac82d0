#pragma once

#include <memory>
#include <variant>

#include "base/hip.hpp"
#include "base/intrusive_list.hpp"
#include "stream/work.hpp"

namespace hipshot::graph {

class Graph;
struct Node;

// `to` depends on `from`.
struct Edge {
  Node* from;
  Node* to;
  Links<Edge> amongOutgoing;
  Links<Edge> amongIncoming;
};

// What a node only reports back to the program. Few nodes have any, and no exec needs it.
struct NodeNotes {
  // A copy in the words that the program gave it in.
  std::variant<std::monostate, hipMemcpy3DParms, HIP_MEMCPY3D> description;
};

// A node of a graph template. Its graph keeps all but `work` and `notes`.
struct Node {
  static Node* find(hipGraphNode_t handle);

  Graph* graph;
  hipGraphNode_t handle;
  hipGraphNodeType type;
  // Below the most nodes that its graph has had at once, and no live sibling's. Indexes scratch.
  uint32_t slot;
  // Rises with the order of creation in its graph. A clone's nodes keep their originals'.
  uint64_t serial;

  Ref<const stream::Work> work;  // null for empty and child nodes
  Graph* child = nullptr;        // owned
  std::unique_ptr<NodeNotes> notes;

  // All in order of creation.
  IntrusiveList<Edge, &Edge::amongIncoming> incoming;
  IntrusiveList<Edge, &Edge::amongOutgoing> outgoing;
  Links<Node> siblings;
};

}  // namespace hipshot::graph
