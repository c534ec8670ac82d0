#pragma once

#include <numeric>
#include <span>

#include "graph/schedule/topology.hpp"

namespace hipshot::graph {

// The edges of a topology turned round, for visiting each vertex after all that it depends on.
class Dependents {
 public:
  explicit Dependents(const Topology& topology)
      : storage_(2 * topology.size() + 1 + topology.edgeCount()),
        unmet_(storage_.data()),
        first_(unmet_ + topology.size()),
        dependents_(first_ + topology.size() + 1) {
    for (Vertex vertex = 0; vertex < topology.size(); ++vertex) {
      unmet_[vertex] = topology.dependenciesOf(vertex).size();
      for (const Vertex dependency : topology.dependenciesOf(vertex)) ++first_[dependency];
    }
    std::partial_sum(first_, dependents_, first_);
    for (Vertex vertex = topology.size(); vertex-- > 0;) {
      for (const Vertex dependency : topology.dependenciesOf(vertex)) {
        dependents_[--first_[dependency]] = vertex;
      }
    }
  }

  // Calls `take` with each vertex that waited for no other than this one any more.
  template <class Take>
  void finish(Vertex vertex, Take take) {
    for (uint32_t i = first_[vertex]; i < first_[vertex + 1]; ++i) {
      if (--unmet_[dependents_[i]] == 0) take(dependents_[i]);
    }
  }

 private:
  GraphVector<uint32_t> storage_;  // of the three arrays
  uint32_t* unmet_;
  uint32_t* first_;
  Vertex* dependents_;
};

}  // namespace hipshot::graph
