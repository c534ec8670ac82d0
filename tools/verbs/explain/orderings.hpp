// What makes one vertex of a scheduled graph come after another, and by which means.

#pragma once

#include "graph.hpp"

namespace hipshot::tools::explain {

struct Ordering {
  // The more telling come first.
  enum class Kind {
    Wait,         // for a signal, which takes a barrier packet
    InQueue,      // an edge that the order of one queue keeps
    Free,         // any other edge, which takes no packet
    SharedQueue,  // no edge, but the two follow each other in one queue
  };

  unsigned from;
  unsigned to;
  Kind kind;
};

// A pair of vertices may have several.
std::vector<Ordering> orderingsOf(const Graph& graph);

}  // namespace hipshot::tools::explain
