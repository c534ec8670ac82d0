#pragma once

#include <cstdlib>

#include "support.hpp"

namespace test {

// Kernels that append the digits 0, 1, 2... to one value, each after the one before.
inline std::vector<hipGraphNode_t> addChain(hipGraph_t graph, unsigned* value, unsigned length,
                                            std::vector<hipGraphNode_t> after = {}) {
  std::vector<hipGraphNode_t> nodes;
  for (unsigned digit = 0; digit < length; ++digit) {
    nodes.push_back(addKernel(graph, after, appendDigit, value, digit));
    after = {nodes.back()};
  }
  return nodes;
}

// For counts that hold only while rings have their usual room. Strict mode shrinks them by seed.
inline void requireDefaultRings() {
  if (std::getenv("ROC_AQL_QUEUE_SIZE") != nullptr) SKIP("the rings have another size");
}

constexpr unsigned afterChain(unsigned value, unsigned length, unsigned launches = 1) {
  for (unsigned i = 0; i < length * launches; ++i) value = withDigit(value, i % length);
  return value;
}

}  // namespace test
