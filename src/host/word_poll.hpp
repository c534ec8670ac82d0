#pragma once

#include <memory>

#include "channel/channel.hpp"

namespace hipshot::host {

// Value waits and writes that the host carries out, without a thread of their own. The CPU touches
// words in host memory itself, and a kernel does it for the others.
class WordPoll {
 public:
  // `work` is a work::WordAccesses in a host step of `client`.
  WordPoll(Ref<const work::Work> work, channel::Channel& client)
      : work_(std::move(work)), client_(client) {}

  // Goes on as far as it can without waiting. Returns true once all accesses are done.
  bool advance();

 private:
  bool tryOnGpu(const work::WordAccess& access, device::Device& runner);
  void startKernel(work::WordAccess access, device::Device& runner);

  const Ref<const work::Work> work_;
  channel::Channel& client_;
  size_t next_ = 0;
  channel::Channel::Lease helper_;  // for the kernels of the next access
  std::unique_ptr<channel::StagingBuffer> seen_;
  channel::Channel::Completion kernelEnd_;
};

}  // namespace hipshot::host
