#pragma once

#include <span>
#include <vector>

#include "channel/timeline.hpp"
#include "code/kernel.hpp"
#include "graph/exec/task.hpp"

namespace hipshot::graph {

// Keeps the code of an exec's kernels loaded. It has one reference to each code object, where one
// for each task would cost every node and every edit two atomic updates.
class HeldCode {
 public:
  void hold(const code::Kernel& kernel) {
    if (&kernel.owner != latest_) add(kernel.owner);
  }

  // All that it holds now is in use.
  void markTidy() { tidyAbove_ = 2 * objects_.size() + kSlack; }

  // Once edits have brought in enough others, lets go of the code that `tasks` no longer use, as
  // soon as `lastUse` is reached. Returns whether it has: other code may then get those addresses.
  bool tidy(std::span<const Task> tasks, const channel::Point& lastUse) {
    if (objects_.size() <= tidyAbove_) return false;
    keepOnly(tasks, lastUse);
    return true;
  }

 private:
  static constexpr size_t kSlack = 8;

  void add(const code::KernelOwner& object);
  void keepOnly(std::span<const Task> tasks, const channel::Point& lastUse);

  const code::KernelOwner* latest_ = nullptr;
  std::vector<Ref<const code::KernelOwner>> objects_;  // by address
  size_t tidyAbove_ = kSlack;
};

}  // namespace hipshot::graph
