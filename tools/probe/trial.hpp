// Random work on rows of memory, whose outcome the host computes too.

#pragma once

#include <array>
#include <random>
#include <vector>

#include "hip_calls.hpp"
#include "mix.hpp"

namespace hipshot::tools::probe {

// Those of mix_kernel.hip, for the current GPU.
hipModule_t loadKernels();

using Row = std::array<unsigned, kRowWords>;

// It changes row `to`, and reads no others but `first` and `second`.
struct Step {
  enum class Kind { Mix, Copy, Fill };

  Kind kind;
  unsigned to;
  unsigned first;
  unsigned second;
  unsigned salt;
  std::vector<size_t> after;  // the earlier steps that must finish before it starts
};

// Its resources go with the process, which may have lost its queues by then.
class Trial {
 public:
  // Enough for several batches.
  static constexpr size_t kMostSteps = 200;

  struct Layout {
    unsigned rows;
    unsigned hostRows = 0;     // the first ones: pinned, and coherent or not by turns
    bool spreadsRows = false;  // The GPUs own the others by turns, and all reach them.
  };

  // The first GPU is the current one, and graphs run there. They have streams by turns.
  Trial(const Layout& layout, std::vector<int> gpus);

  const std::vector<int>& gpus() const { return gpus_; }
  size_t streamCount() const { return streams_.size(); }
  hipStream_t stream(size_t index) const { return streams_[index]; }
  void* row(unsigned index) const { return rows_[index]; }

  size_t below(size_t bound) { return random_() % bound; }

  // Steps that have one outcome in any order that `after` allows. With two rows they are a chain.
  std::vector<Step> makeSteps(size_t count);

  hipGraphNode_t addNode(hipGraph_t graph, const Step& step,
                         const std::vector<hipGraphNode_t>& nodes);
  // Adds a WHILE node that runs that many rounds, one at least, in the graph's first launch, and
  // returns its body. The GPU must be idle.
  hipGraph_t addLoop(hipGraph_t graph, unsigned rounds);
  void setParams(hipGraphExec_t exec, hipGraphNode_t node, const Step& step);
  // It leaves that stream's GPU current.
  void enqueue(const Step& step, size_t streamIndex);

  // The host's side of a step.
  void expect(const Step& step);

  // The GPU must be idle for these two. verify() throws std::runtime_error at a wrong word.
  void rewriteRows();
  void verify() const;

  size_t stepsExpected() const { return stepsExpected_; }

 private:
  template <class Use>
  void withKernelParams(const Step& step, Use use);  // those of the plain kernel
  template <class Use>
  void withNodeParams(const Step& step, Use use);
  hipMemsetParams fillParams(const Step& step) const;

  std::mt19937 random_;
  unsigned hostRows_;
  std::vector<unsigned*> rows_;
  std::vector<Row> expected_;
  std::vector<int> gpus_;
  std::vector<hipStream_t> streams_;
  std::vector<hipFunction_t> kernels_;         // by GPU
  hipFunction_t mixThroughScratch_ = nullptr;  // for one in 16 of a graph's kernels
  hipFunction_t mixInTiles_ = nullptr;         // for four in 16
  hipFunction_t countDown_ = nullptr;
  unsigned* roundsLeft_ = nullptr;
  size_t stepsExpected_ = 0;
};

}  // namespace hipshot::tools::probe
