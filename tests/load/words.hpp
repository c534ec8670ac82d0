// What the loads compute on: pinned words, beside a model of them.

#pragma once

#include <span>
#include <vector>

#include "tests/differential/kernel_call.hpp"

namespace hipshot::load {

// A kernel's work: `output` takes in `input` and the salt.
struct Step {
  size_t output;
  size_t input;
  unsigned salt;
};

class Words {
 public:
  explicit Words(size_t count) : model_(count) {
    unsigned* words = nullptr;
    HIP_CALL(hipHostMalloc, &words, count * sizeof(unsigned), hipHostMallocCoherent);
    words_.reset(words);
    std::fill_n(words, count, 0);
  }

  differential::Mix mixOf(const Step& step) const { return mixOn(words_.get(), step); }

  hipGraphNode_t add(hipGraph_t graph, std::span<const hipGraphNode_t> after,
                     const Step& step) const {
    const differential::KernelCall call(mixOf(step));
    hipGraphNode_t node = nullptr;
    HIP_CALL(hipGraphAddKernelNode, &node, graph, after.data(), after.size(), &call.params);
    return node;
  }

  // Threads may do so at once for different words.
  void expect(const Step& step) { mixOn(model_.data(), step).apply(); }

  // Waits for the GPU, and throws unless it has computed what was expected.
  void check() const {
    perf::finishAll();
    if (!std::equal(model_.begin(), model_.end(), words_.get())) {
      throw std::runtime_error("the words differ from the model's");
    }
  }

 private:
  static differential::Mix mixOn(unsigned* words, const Step& step) {
    unsigned* output = words + step.output;
    return {output, output, words + step.input, words + step.input, step.salt};
  }

  perf::Owner<unsigned*, hipHostFree> words_;
  std::vector<unsigned> model_;
};

inline perf::Graph makeGraph() {
  hipGraph_t graph = nullptr;
  HIP_CALL(hipGraphCreate, &graph, 0);
  return perf::Graph(graph);
}

inline void update(const perf::Exec& exec, const perf::Graph& graph) {
  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  HIP_CALL(hipGraphExecUpdate, exec.get(), graph.get(), &culprit, &result);
}

// Four kernels on three words from `first`, of which the middle two may run at once.
class Diamond {
 public:
  static constexpr size_t kWords = 3;

  Diamond(Words& words, size_t first, unsigned salt)
      : steps_{{{first, first + 2, salt},
                {first + 1, first, salt},
                {first + 2, first, salt},
                {first, first + 1, salt}}},
        words_(words) {
    hipGraphNode_t top = words.add(graph.get(), {}, steps_[0]);
    const std::array sides = {words.add(graph.get(), {&top, 1}, steps_[1]),
                              words.add(graph.get(), {&top, 1}, steps_[2])};
    words.add(graph.get(), sides, steps_[3]);
  }

  void expect() const {
    for (const Step& step : steps_) words_.expect(step);
  }

  perf::Graph graph = makeGraph();

 private:
  std::array<Step, 4> steps_;
  Words& words_;
};

}  // namespace hipshot::load
