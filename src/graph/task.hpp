#pragma once

#include <optional>

#include "aql/kernarg_slabs.hpp"
#include "stream/work.hpp"

namespace hipshot::graph {

// What one vertex of an exec does, and where the arguments of its dispatch lie.
struct Task {
  Ref<const stream::Work> work;  // null does nothing
  aql::KernargSlabs::Block arguments{};
  uint64_t writtenAfter : 55 = 0;  // launches of the exec
  uint64_t device : 8 = 0;         // of the arguments
  bool enabled : 1 = true;

  stream::Route route() const { return work ? work->route() : stream::Route{}; }
};

// Holds the argument slabs of one device at a time, so that a graph on one GPU locks once.
class TaskSlabs {
 public:
  void allocate(Task& task, size_t bytes) {
    task.device = task.route().device;
    task.arguments = of(task).allocate(bytes);
  }

  // The GPU must have finished with the arguments, if the task has any.
  void free(Task& task) noexcept {
    if (task.arguments.address != nullptr) of(task).free(std::exchange(task.arguments, {}));
  }

 private:
  aql::KernargSlabs::Access& of(const Task& task) {
    const uint8_t device = task.device;
    if (!access_ || device != device_) access_.emplace(device::at(device).graphKernargs);
    device_ = device;
    return *access_;
  }

  std::optional<aql::KernargSlabs::Access> access_;
  uint8_t device_ = 0;
};

// Frees the arguments that a range of tasks has when it goes out of scope.
template <class Tasks>
class FreeArgumentsAtExit {
 public:
  explicit FreeArgumentsAtExit(Tasks& tasks) : tasks_(tasks) {}
  FreeArgumentsAtExit(const FreeArgumentsAtExit&) = delete;
  FreeArgumentsAtExit& operator=(const FreeArgumentsAtExit&) = delete;
  ~FreeArgumentsAtExit() {
    TaskSlabs slabs;
    for (Task& task : tasks_) slabs.free(task);
  }

 private:
  Tasks& tasks_;
};

}  // namespace hipshot::graph
