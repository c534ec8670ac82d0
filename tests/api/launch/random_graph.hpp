// Seeded random graphs, with a sequential model of what they compute.
//
// Each node writes one cell, mostly from its old value and the cells of nodes that it depends on.
// So a node that runs early, late, twice or with stale parameters changes the final cells.

#pragma once

#include <deque>
#include <random>
#include <vector>

#include "conditionals.hpp"

namespace test {

class RandomGraph {
 public:
  enum class Kind {
    Kernel,
    ScratchKernel,
    Copy,
    Fill,
    Empty,
    Host,
    Record,
    Child,
    If,
    While,
    Switch,
    Body
  };

  struct Options {
    size_t nodes;
    std::vector<Kind> kinds;  // drawn evenly, so one that is named twice is twice as common
    int gpus = 1;
    bool pageableCopies = false;
  };

  // What a kernel or host node computes.
  struct Step {
    static constexpr int kMaxInputs = 8;

    unsigned* cells;
    unsigned output;
    unsigned salt;
    unsigned inputCount;
    unsigned inputs[kMaxInputs];
  };

  RandomGraph(unsigned seed, const Options& options);

  // A template with the current parameters. The first one is kept, for naming nodes in edits.
  hipGraph_t original() const { return original_; }
  Graph build();

  // Each changes the exec and the model alike.
  void editRandomNode(hipGraphExec_t exec);
  void toggleRandomNode(hipGraphExec_t exec);
  void updateRandomNodes(hipGraphExec_t exec);
  void launch(hipGraphExec_t exec, hipStream_t stream);

  // All launches must have finished.
  void requireModelsResult() const;

 private:
  struct Node {
    Kind kind;
    int gpu;
    std::vector<size_t> dependencies;
    std::vector<unsigned> readable;  // cells that are final when it starts, the nearest first
    size_t end;                      // past its children or bodies, which follow it
    Step step;
    bool isInBody = false;
    unsigned bodyCount = 0;
    bool hasDecider = false;  // a kernel that sets its condition, which else keeps its value
    unsigned condition = 0;   // in the model
    bool toPageable = false;
    bool enabled = true;
    hipGraphNode_t handle = nullptr;  // in the original, unless within a child
  };

  size_t below(size_t limit) { return random_() % limit; }
  std::vector<unsigned> generate(size_t count, const std::vector<unsigned>& readable, int depth,
                                 bool isInBody);
  std::vector<unsigned> generateBodies(size_t index, int depth);
  void reroll(Node& node);
  Graph build(size_t first, size_t end);
  std::vector<hipGraphNode_t> addAll(hipGraph_t graph, size_t first, size_t end);
  hipGraphNode_t addConditional(hipGraph_t graph, size_t index, std::vector<hipGraphNode_t> after);
  void runModel(size_t first, size_t end);
  void runModelOfConditional(size_t index);
  hipGraphNode_t add(hipGraph_t graph, size_t index, const std::vector<hipGraphNode_t>& after);
  hipError_t set(hipGraphExec_t exec, size_t index);
  size_t randomNamedNode();
  unsigned* destinationOf(const Node& node);
  hipMemsetParams fillOf(const Node& node);
  hipHostNodeParams hostCallOf(const Node& node);

  std::mt19937 random_;
  Options options_;
  std::vector<Node> nodes_;
  Owned<void*, hipHostFree> cells_;
  std::vector<unsigned> pageableCells_;
  std::vector<unsigned> modelCells_;
  std::vector<unsigned> modelPageableCells_;
  std::deque<Step> hostSteps_;  // each stays as it was for the launches that use it
  Event event_ = makeEvent();
  Graph original_;
  int childDepth_ = 0;  // of the graph being built
};

}  // namespace test
