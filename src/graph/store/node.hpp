#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "base/hip.hpp"
#include "base/intrusive_list.hpp"
#include "work/work.hpp"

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
  // A kernel's arguments were given as one buffer, in `extra`.
  struct PackedArguments {};

  // The words that the program gave the work in, where the work itself does not tell them.
  using Description = std::variant<std::monostate, hipMemcpy3DParms, HIP_MEMCPY3D, hipMemsetParams,
                                   PackedArguments, hipBatchMemOpNodeParams>;

  struct KernelAttributes {
    hipAccessPolicyWindow window{};
    int cooperative = 0;  // the value given; whether the launch is cooperative is in the work
    int priority = 0;
  };

  // What the pointers that a getter hands out point to. Programs write through them, and keep them
  // across setters, so it is a copy, and only the next getter after a setter touches it.
  struct Lent {
    Lent() = default;
    Lent(const Lent& /*other*/) {}  // A clone lends its own.

    bool isCurrent = false;
    std::vector<std::byte> arguments;
    size_t argumentBytes = 0;
    std::vector<void*> pointers;
    std::vector<hipStreamBatchMemOpParams> memoryOperations;
    std::vector<hipGraph_t> bodies;
  };

  Description description;
  KernelAttributes attributes;
  Lent lent;
};

// A node of a graph template. Its graph keeps all but `work` and `notes`.
struct Node {
  static Node* find(hipGraphNode_t handle);

  // Null if its work is of another kind.
  template <class Operation>
  const Operation* operation() const {
    return work ? std::get_if<Operation>(&work->operation()) : nullptr;
  }

  Graph* graph;
  hipGraphNode_t handle;
  hipGraphNodeType type;
  // Below the most nodes that its graph has had at once, and no live sibling's. Indexes scratch.
  uint32_t slot;
  // Rises with the order of creation in its graph. A clone's nodes keep their originals'.
  uint32_t serial;
  bool isFromSideStream = false;  // It was captured on another stream than the origin.

  Ref<const work::Work> work;  // null for empty and child nodes
  Graph* child = nullptr;      // owned; the first body of a conditional node
  std::unique_ptr<NodeNotes> notes;

  // All in order of creation.
  IntrusiveList<Edge, &Edge::amongIncoming> incoming;
  IntrusiveList<Edge, &Edge::amongOutgoing> outgoing;
  Links<Node> siblings;
};

}  // namespace hipshot::graph
