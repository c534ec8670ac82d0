#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <mutex>

#include "code/kernel.hpp"
#include "publication/publisher_script.hpp"

namespace hipshot::publication {

// Whether HIPSHOT_PUBLISH asks for graphs to be published by the GPU.
bool publishesOnDevice();

// One GPU's publisher kernel, and the queues that it writes to.
//
// Each normal queue has an annex of up to four more, made on demand. A launch parks the shared
// queue at a barrier until its graph has finished in the annex, so an annex has one user at a time
// and its rings have one producer.
//
// Lifetime:  that of the process, through device::stateOf().
// Threading: any thread may call it.
class Publisher {
 public:
  explicit Publisher(device::Device& device);

  // A dispatch of the kernel, for a script::Annex::Arguments that the GPU can read.
  aql::Packet packet(const void* arguments) const;
  script::Annex* annexOf(uint32_t queueIndex) const;

  // Whether graphs of that many lanes can be published for `queue`. If so, they are ready.
  bool canServe(const device::Queue& queue, uint32_t lanes) {
    return &queue.pool == &device_.queues &&
           (lanes <= readyLanes_[queue.index].load(std::memory_order_acquire) ||
            tryToAddLanes(queue, lanes));
  }

 private:
  static constexpr uint32_t kQueues = device::QueuePool::kQueues;

  bool tryToAddLanes(const device::Queue& queue, uint32_t lanes);

  device::Device& device_;
  std::array<std::atomic<uint32_t>, kQueues> readyLanes_{};
  const code::Kernel& kernel_;
  const device::RawMemory annexes_;
  std::mutex mutex_;
  std::deque<device::QueuePool> pools_;  // by the shared queue's index
  bool isIntercepted_ = false;
};

}  // namespace hipshot::publication
