// How a conditional node is steered, on the GPU and in the model.

#pragma once

#include "work.hpp"

namespace hipshot::differential {

struct Steering {
  // Adds the node, after a kernel that decides if there is one. `params` gets its handle and
  // bodies.
  NodeHandles addTo(hipGraph_t graph, std::span<const hipGraphNode_t> after,
                    hipConditionalNodeParams& params) const;
  // Adds the kernel that ends a loop to its body.
  void addCounterTo(std::span<const hipGraphNode_t> after,
                    const hipConditionalNodeParams& params) const;

  // These give the condition's next value.
  unsigned decide(Values& model, unsigned value) const;
  unsigned countRound(Values& model) const;

  Access access() const;
  std::string text() const;

  hipGraphConditionalNodeType type = hipGraphCondTypeIf;
  unsigned bodyCount = 0;
  unsigned defaultValue = 0;
  int gpu = 0;
  const Work* decider = nullptr;  // Without one, the condition keeps its value.
  const Work* counter = nullptr;  // of a loop: its output counts the rounds, and the body spares it
};

}  // namespace hipshot::differential
