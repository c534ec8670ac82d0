#pragma once

#include "aql/packet.hpp"
#include "device/queue.hpp"
#include "work/blit_arguments.hpp"
#include "work/operation.hpp"

namespace hipshot::work {

// An operation as the one kernel dispatch that carries it out. Eager launches and instantiation
// both get their arguments and packets here.
class Lowering {
 public:
  // The operation's route must dispatch, and it must outlive the lowering.
  explicit Lowering(const Operation& operation) : launch_(std::get_if<KernelLaunch>(&operation)) {
    if (launch_ == nullptr) lowerTransfer(operation);
  }
  explicit Lowering(const KernelLaunch& launch) : launch_(&launch) {}
  Lowering(const Lowering&) = delete;
  Lowering& operator=(const Lowering&) = delete;

  // Whether the arguments hold for one hardware queue only.
  bool needsQueue() const { return launch_->kernel->needsQueue; }
  size_t blockBytes() const {
    return launch_->kernel->blockBytes(launch_->cooperative) +
           (words_.empty() && !launch_->cooperative ? 0 : trailerBytes());
  }
  // Whether it is a transfer that reaches the host or a peer.
  bool crossesLink() const { return readsOutside_ || writesOutside_; }
  bool writesWords() const;

  void writeArguments(std::byte* block, const device::Queue* queue) const {
    launch_->kernel->writeArguments(
        block, launch_->arguments,
        {launch_->geometry, launch_->dynamicGroupBytes, launch_->cooperative,
         queue ? queue->handle.get() : nullptr, *launch_->extras});
    if (!words_.empty() || launch_->cooperative) writeTrailer(block);
  }

  // Its fences suffice after and before other work of the same GPU.
  aql::Packet packet(const std::byte* block) const {
    const code::Kernel& kernel = *launch_->kernel;
    const device::Device& device = *kernel.device;
    const uint32_t stackBytes =
        kernel.usesDynamicStack ? device.stackBytes.load(std::memory_order_relaxed) : 0;
    return device.encoder.encode({
        .geometry = launch_->geometry,
        .privateBytes = std::max(kernel.privateBytes, stackBytes),
        .groupBytes = kernel.groupBytes + launch_->dynamicGroupBytes,
        .kernelDescriptor = kernel.descriptor,
        .kernargs = block,
        .fences = {readsOutside_ ? aql::Scope::System : device.acquireBetweenKernels,
                   writesOutside_ ? aql::Scope::System : aql::Scope::Agent},
        .isReadByKernel = kernel.readsDispatchPacket,
    });
  }

  // Where a cooperative grid's barrier is the global wave sync unit, this packet comes before it.
  bool armsGridBarrier() const;
  aql::Packet armingPacket(const std::byte* block) const;

 private:
  void lowerTransfer(const Operation& operation);
  void lower(const Copy& copy);
  void lower(const Fill& fill);
  void lower(const WordAccesses& words);
  // What follows the kernel's own arguments: a list of words, or the arming kernel's argument.
  size_t trailerBytes() const;
  void writeTrailer(std::byte* block) const;
  blit::Sweep planSweep(const device::Device& device, const Extent& extent);

  const KernelLaunch* launch_;
  std::span<const WordAccess> words_;
  // Memory outside the GPU can change, and be looked at, with no call to HIP.
  bool readsOutside_ = false;
  bool writesOutside_ = false;
  union {
    KernelLaunch blit_;  // not initialised for a kernel
  };
  union {
    blit::CopyArguments copy_;
    blit::FillArguments fill_;
  };
};

// A lowering loads the library's kernels when it first needs them.
void loadOwnKernels(device::Device& device);

// The element of a fill, repeated to four bytes.
uint32_t patternOf(const Fill& fill);

}  // namespace hipshot::work
