#pragma once

#include <functional>
#include <optional>
#include <utility>

#include "aql/kernarg_slabs.hpp"
#include "work/lowering.hpp"
#include "work/work.hpp"

namespace hipshot::graph {

// What one vertex of an exec does, and where the arguments of its dispatch lie.
//
// An ordinary kernel launch can be bare: the task then keeps the kernel and the shape but no work,
// and its block is the only copy of the arguments. Execs often outlive their graphs, and the work
// would nearly double what a node takes. Its owner keeps the kernel loaded.
class Task {
 public:
  Task() = default;  // does nothing
  explicit Task(Ref<const work::Work> work) : held_(work.leak()) {}
  // Bare if it can be. `work` holds the operation, or is null.
  Task(const work::Operation& operation, const work::Work* work) {
    const auto* launch = std::get_if<work::KernelLaunch>(&operation);
    if (launch != nullptr && canBeBare(*launch)) {
      makeBare(*launch);
    } else {
      held_ = (work != nullptr ? Ref(work) : work::Work::create(operation)).leak();
    }
  }
  Task(Task&& other) noexcept { swap(other); }
  Task& operator=(Task&& other) noexcept {
    swap(other);
    return *this;
  }
  ~Task() {
    if (work() != nullptr) work()->release();
  }

  void swap(Task& other) noexcept {
    std::swap(held_, other.held_);
    std::swap(block_, other.block_);
    std::swap(state_, other.state_);
  }

  // Null if it is bare or does nothing.
  const work::Work* work() const {
    return state_.isBare ? nullptr : static_cast<const work::Work*>(held_);
  }
  // Null unless it launches one.
  const code::Kernel* kernel() const {
    if (state_.isBare) return static_cast<const code::Kernel*>(held_);
    const work::KernelLaunch* launch = keptLaunch();
    return launch != nullptr ? launch->kernel : nullptr;
  }
  bool isCooperative() const { return keptLaunch() != nullptr && keptLaunch()->cooperative; }

  work::Route route() const {
    if (state_.isBare) return {work::Route::Kind::Dispatch, static_cast<uint8_t>(state_.device)};
    return held_ != nullptr ? work()->route() : work::Route{};
  }

  // Calls `use` with the lowering of a task that dispatches. A bare one's cannot write arguments.
  template <class Use>
  [[gnu::always_inline]] void lower(Use use) const {
    if (!state_.isBare) return use(work::Lowering(work()->operation()));
    const work::KernelLaunch launch = {
        .kernel = kernel(),
        .geometry = {{state_.blocksX, state_.blocksY, state_.blocksZ},
                     {static_cast<uint16_t>(state_.sizeX), static_cast<uint16_t>(state_.sizeY),
                      static_cast<uint16_t>(state_.sizeZ)}},
        .dynamicGroupBytes = static_cast<uint32_t>(state_.dynamicGroupBytes)};
    use(work::Lowering(launch));
  }

  // Null if it has none.
  std::byte* arguments() const { return block_ ? block_.address() : nullptr; }

  size_t argumentBytes() const { return block_ ? block_.bytes() : 0; }
  aql::KernargSlabs::OwnedBlock takeArguments() {
    return {device::at(state_.device).graphKernargs, std::exchange(block_, {})};
  }

  // Of a kernel launch.
  uint64_t workgroups() const {
    if (state_.isBare) return uint64_t{state_.blocksX} * state_.blocksY * state_.blocksZ;
    const auto [x, y, z] = keptLaunch()->geometry.blocks;
    return uint64_t{x} * y * z;
  }
  uint32_t workgroupSize() const {
    if (state_.isBare) return state_.sizeX * state_.sizeY * state_.sizeZ;
    const auto [x, y, z] = keptLaunch()->geometry.blockSize;
    return x * y * z;
  }

  bool isEnabled() const { return state_.isEnabled; }
  void setEnabled(bool enabled) { state_.isEnabled = enabled; }
  // Whether a packet has been formed for its arguments, which a launch may then be reading.
  bool isFormed() const { return state_.isFormed; }
  void markFormed() { state_.isFormed = true; }

 private:
  friend class TaskSlabs;
  static constexpr int kGroupBytesBits = 20;

  struct State {
    uint32_t blocksX = 0;
    uint16_t blocksY = 0;
    uint16_t blocksZ = 0;
    uint64_t sizeX : 11 = 0;
    uint64_t sizeY : 11 = 0;
    uint64_t sizeZ : 11 = 0;
    uint64_t dynamicGroupBytes : kGroupBytesBits = 0;
    uint64_t device : 8 = 0;  // of the arguments
    bool isBare : 1 = false;
    bool isEnabled : 1 = true;
    bool isFormed : 1 = false;
  };

  static bool canBeBare(const work::KernelLaunch& launch) {
    const aql::Geometry& shape = launch.geometry;
    return !launch.cooperative && !launch.kernel->printsToBuffer && !launch.kernel->needsQueue &&
           (shape.remainder[0] | shape.remainder[1] | shape.remainder[2]) == 0 &&
           (shape.blocks[1] | shape.blocks[2]) <= UINT16_MAX &&
           launch.dynamicGroupBytes >> kGroupBytesBits == 0;
  }

  void makeBare(const work::KernelLaunch& launch) {
    const aql::Geometry& shape = launch.geometry;
    held_ = launch.kernel;
    state_ = {.blocksX = shape.blocks[0],
              .blocksY = static_cast<uint16_t>(shape.blocks[1]),
              .blocksZ = static_cast<uint16_t>(shape.blocks[2]),
              .sizeX = shape.blockSize[0],
              .sizeY = shape.blockSize[1],
              .sizeZ = shape.blockSize[2],
              .dynamicGroupBytes = launch.dynamicGroupBytes,
              .device = static_cast<uint8_t>(launch.kernel->device->ordinal),
              .isBare = true};
  }

  const work::KernelLaunch* keptLaunch() const {
    return work() != nullptr ? std::get_if<work::KernelLaunch>(&work()->operation()) : nullptr;
  }

  const void* held_ = nullptr;  // a reference to the work, or a bare task's kernel
  aql::KernargSlabs::Block block_;
  State state_;
};
static_assert(sizeof(Task) == 32);

// Holds the argument slabs of one device at a time, so that a graph on one GPU locks once.
class TaskSlabs {
 public:
  void allocate(Task& task, size_t bytes) {
    task.state_.device = task.route().device;
    task.block_ = of(task).allocate(bytes);
  }

  void unlock() noexcept { access_.reset(); }

  // The GPU must have finished with the arguments, if the task has any.
  void free(Task& task) noexcept {
    if (task.block_) of(task).free(std::exchange(task.block_, {}));
  }

 private:
  aql::KernargSlabs::Access& of(const Task& task) {
    const uint8_t device = task.state_.device;
    if (!access_ || device != device_) access_.emplace(device::at(device).graphKernargs);
    device_ = device;
    return *access_;
  }

  std::optional<aql::KernargSlabs::Access> access_;
  uint8_t device_ = 0;
};

// Frees the arguments that a range of tasks has when it goes out of scope. `kTaskOf` gives the task
// of an element.
template <class Tasks, auto kTaskOf = std::identity{}>
class FreeArgumentsAtExit {
 public:
  explicit FreeArgumentsAtExit(Tasks& tasks) : tasks_(tasks) {}
  FreeArgumentsAtExit(const FreeArgumentsAtExit&) = delete;
  FreeArgumentsAtExit& operator=(const FreeArgumentsAtExit&) = delete;
  ~FreeArgumentsAtExit() {
    TaskSlabs slabs;
    for (auto& element : tasks_) slabs.free(std::invoke(kTaskOf, element));
  }

 private:
  Tasks& tasks_;
};

}  // namespace hipshot::graph
