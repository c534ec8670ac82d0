#include "device/queue_pool.hpp"

#include <algorithm>

#include "device/device.hpp"

namespace hipshot::device {
namespace {

hipError_t errorOf(hsa_status_t status) {
  switch (static_cast<int>(status)) {
    case HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION:
    case HSA_STATUS_ERROR_MEMORY_FAULT: return hipErrorIllegalAddress;
    case HSA_STATUS_ERROR_OUT_OF_RESOURCES:
    case HSA_STATUS_ERROR_OUT_OF_REGISTERS: return hipErrorLaunchOutOfResources;
    default: return hipErrorLaunchFailure;
  }
}

void onQueueError(hsa_status_t status, hsa_queue_t* /*queue*/, void* device) {
  static_cast<Device*>(device)->recordFault(errorOf(status),
                                            "a queue stopped: " + describe(status));
}

}  // namespace

Queue& QueuePool::join(const Queue* wanted) {
  const std::scoped_lock lock(mutex_);
  const uint32_t index =
      wanted != nullptr ? wanted->index : std::ranges::min_element(streams_) - streams_.begin();
  Queue& queue = create(index);
  ++streams_[index];
  reorder();
  return queue;
}

void QueuePool::leave(const Queue& queue) {
  const std::scoped_lock lock(mutex_);
  --streams_[queue.index];
  reorder();
}

void QueuePool::reorder() {
  Order order = order_;
  std::ranges::sort(order, {},
                    [this](uint8_t index) { return std::pair(streams_[index], -index); });
  order_ = order;
}

void QueuePool::createAll() {
  if (hasAll_.load(std::memory_order_acquire)) return;
  const std::scoped_lock lock(mutex_);
  for (uint32_t index = 0; index < kQueues; ++index) create(index);
  hasAll_.store(true, std::memory_order_release);
}

Queue& QueuePool::create(uint32_t index) {
  if (queues_[index] == nullptr) {
    hsa_queue_t* queue = nullptr;
    check(hsa_queue_create(device_.agent, kRingPackets, HSA_QUEUE_TYPE_MULTI, onQueueError,
                           &device_, UINT32_MAX, UINT32_MAX, &queue),
          "create a queue");
    // Events need timestamps, and the switch must be set before the queue's first packet.
    check(hsa_amd_profiling_set_profiler_enabled(queue, 1), "turn a queue's timestamps on");
    queues_[index] = new Queue(queue, index);
  }
  return *queues_[index];
}

}  // namespace hipshot::device
