#pragma once

#include <set>

#include "graph.hpp"
#include "repeats.hpp"

namespace hipshot::tools::explain {

// A graph's vertices in a row, each after its dependencies, with repeated layers folded. Layers are
// alike if their labels and the edges within them are; their schedules may differ. A vertex of a
// first round stands in for its counterparts in the other rounds.
//
// Lifetime: the graph must outlive it.
class Layers {
 public:
  Layers(const Graph& graph, bool folds);

  // They count in positions of the row.
  const std::vector<Part>& parts() const { return parts_; }
  unsigned vertexAt(size_t position) const { return order_[position]; }
  size_t positionOf(unsigned vertex) const { return positions_[vertex]; }
  unsigned standInOf(unsigned vertex) const { return standIns_[vertex]; }

  // Whether no round of the repeat depends on another.
  bool isSideBySide(const Part& repeat) const;
  // Such as "80 times in a row" or "4 side by side".
  std::string describeRounds(const Part& repeat) const;
  // Whether the two lie in different rounds of one repeat.
  bool areInDifferentRounds(unsigned one, unsigned other) const;

  // Where a stand-in and its counterparts run, such as "queues 1-3" or "host". Empty if they take
  // no packet.
  std::string placesOf(unsigned standIn) const;
  const std::set<int>& batchesOf(unsigned standIn) const { return batches_[standIn]; }

 private:
  void findStandIns(const std::vector<Part>& parts);

  const Graph& graph_;
  std::vector<unsigned> order_;
  std::vector<Part> parts_;
  // These three are by vertex.
  std::vector<unsigned> positions_;
  std::vector<unsigned> standIns_;
  std::vector<std::set<int>> batches_;
};

// Such as "1-3, 7". Beyond a few ranges it ends in dots.
std::string asRanges(const std::set<unsigned>& numbers);

}  // namespace hipshot::tools::explain
