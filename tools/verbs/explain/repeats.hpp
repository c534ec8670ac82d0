// Finds what comes several times in a row in a sequence, also within other such repeats.

#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace hipshot::tools::explain {

// One element of the sequence, or `rounds` times the same `period` elements.
struct Part {
  size_t first;
  size_t period = 1;
  size_t rounds = 1;
  std::vector<Part> body;  // the parts of the first round; empty for one element

  size_t end() const { return first + period * rounds; }
};

// Each token from `first + period` up to `end` equals the one a period before it.
struct Run {
  size_t first;
  size_t end;
  size_t period;
};

// Chooses the repeat that stands for a run of two periods or more, which need not be whole ones. It
// may reach up to a period beyond the run, where tokens differ though the elements are alike, but
// not beyond `room`. It has no body yet.
using Fit = std::function<Part(const Run& run, const Run& room)>;

// The parts cover the sequence. Where repeats overlap, the one that saves more wins. Without `fit`,
// a repeat starts with its run. The time grows as n log² n, and the nesting as log n.
std::vector<Part> foldRepeats(std::span<const uint64_t> tokens, const Fit& fit = {});

}  // namespace hipshot::tools::explain
