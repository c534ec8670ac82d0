// The one place where HIP's launch parameters become a validated work::KernelLaunch:
//
//   const PackedLaunch launch(LaunchApi::Graph, currentDevice(), LaunchRequest::of(nodeParams));
//   work::Work::create(launch.operation());

#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <variant>

#include "work/operation.hpp"

namespace hipshot::abi {

// The family of the entry point. Each answers the same mistake with a code of its own.
enum class LaunchApi : uint8_t {
  Runtime,      // hipLaunchKernel and its kin
  Cooperative,  // hipLaunchCooperativeKernel
  Module,       // hipModuleLaunchKernel and its kin
  Graph,        // kernel nodes and their setters
};

// A launch as the program describes it. Nothing in it is trusted.
struct LaunchRequest {
  const void* function = nullptr;  // a host stub or a hipFunction_t
  dim3 grid;
  dim3 block;
  size_t dynamicGroupBytes = 0;
  void** parameters = nullptr;  // HIP's kernelParams: a pointer to each argument
  void** extra = nullptr;       // or a list that names one buffer of packed arguments
  bool cooperative = false;
  bool gridCountsWorkItems = false;  // so that the last workgroup of an axis may be partial

  static LaunchRequest of(const hipKernelNodeParams& node, bool cooperative = false) {
    return {node.func,         node.gridDim, node.blockDim, node.sharedMemBytes,
            node.kernelParams, node.extra,   cooperative};
  }
};

// A valid launch, which lives on its caller's stack. It has copied the request's arguments: always
// the kernel's explicitBytes of them, with zeros for padding, so equal launches have equal bytes.
class PackedLaunch {
 public:
  // Loads the kernel for `device` if need be.
  PackedLaunch(LaunchApi api, device::Device& device, const LaunchRequest& request);
  PackedLaunch(const PackedLaunch&) = delete;
  PackedLaunch& operator=(const PackedLaunch&) = delete;

  // Both borrow from this object.
  const work::Operation& operation() const { return operation_; }
  const work::KernelLaunch& launch() const { return *std::get_if<work::KernelLaunch>(&operation_); }

 private:
  static constexpr size_t kInlineBytes = 4096;

  work::Operation operation_;
  std::unique_ptr<std::byte[]> heapArguments_;
  alignas(16) std::array<std::byte, kInlineBytes> inlineArguments_;  // not initialised
};

// Throws unless a valid launch would also be valid as a cooperative one.
void requireCooperativeFit(const work::KernelLaunch& launch);

}  // namespace hipshot::abi
