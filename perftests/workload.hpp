// Turns a shape into HIP calls.

#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "hip_handles.hpp"
#include "kernels.hpp"
#include "shapes.hpp"

namespace hipshot::perf {

// Every node's parameters differ between one `version` and the next, and between nodes.
// For one thread at a time.
class Workload {
 public:
  explicit Workload(Shape shape, std::uint64_t kernelTicks = 0);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  const Shape& shape() const { return shape_; }

  // With hipGraphAdd*Node. Until the next build or capture, handle() gives the nodes.
  Graph build(unsigned version = 0);
  hipGraphNode_t handle(size_t node) const { return handles_[node]; }

  // The same graph, but for its empty nodes, from one stream whose frontier is set at each branch.
  Graph capture(const Stream& stream, unsigned version = 0);

  // Submits that node's work to the stream.
  void enqueue(const Stream& stream, size_t node, unsigned version = 0);

  // With hipGraphExec*NodeSetParams. `exec` comes from the last graph built.
  void edit(const Exec& exec, size_t node, unsigned version);

  // Runs each kind of work once, so that no timed call has to load code.
  void warmUp(const Stream& stream);

 private:
  // These parameters point into the workload, and hold until the next call.
  hipKernelNodeParams kernelParams(size_t node, unsigned version);
  hipMemcpy3DParms copyParams(unsigned version) const;
  hipMemsetParams fillParams(unsigned version) const;
  void gatherDependencies(size_t node);

  Shape shape_;
  DeviceMemory memory_;
  std::array<std::uint64_t, kMaxArgumentBytes / sizeof(std::uint64_t)> words_{};
  std::array<void*, kMaxWordArguments + 1> arguments_{};
  std::vector<bool> needsHandle_;  // a capture has to name the node later
  std::vector<hipGraphNode_t> handles_;
  std::vector<hipGraphNode_t> dependencies_;
};

}  // namespace hipshot::perf
