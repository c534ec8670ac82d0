#include "device/queue_pool.hpp"

#include <algorithm>
#include <deque>

#include "base/settings.hpp"
#include "device/device.hpp"
#include "device/fault.hpp"

namespace hipshot::device {
namespace {

struct OtherPools {
  explicit OtherPools(Device& device)
      : high(device, QueuePool::Kind::HighPriority),
        low(device, QueuePool::Kind::LowPriority),
        cooperative(device, QueuePool::Kind::Cooperative) {}

  QueuePool high;
  QueuePool low;
  QueuePool cooperative;
  std::mutex mutex;  // guards `masked`
  std::deque<QueuePool> masked;
};

}  // namespace

uint32_t QueuePool::ringPackets() {
  static const uint32_t packets =
      64U << chosenSetting("ROC_AQL_QUEUE_SIZE", {"64", "128", "256", "512", "1024", "2048", "4096",
                                                  "8192", "16384", "32768", "65536", "131072"})
                 .value_or(8);
  return packets;
}

QueuePool& QueuePool::of(Device& device, Kind kind) {
  switch (kind) {
    case Kind::Normal: break;
    case Kind::HighPriority: return stateOf<OtherPools>(device).high;
    case Kind::LowPriority: return stateOf<OtherPools>(device).low;
    case Kind::Cooperative: return stateOf<OtherPools>(device).cooperative;
  }
  return device.queues;
}

QueuePool::Masked QueuePool::lendMasked(Device& device, std::span<const uint32_t> mask) {
  auto& pools = stateOf<OtherPools>(device);
  const std::scoped_lock lock(pools.mutex);
  const auto spare =
      std::ranges::find_if(pools.masked, [](const QueuePool& pool) { return !pool.isLent_; });
  Masked pool(spare != pools.masked.end() ? &*spare : &pools.masked.emplace_back(device));
  pool->isLent_ = true;
  pool->mask_.assign(mask.begin(), mask.end());
  for (const Queue* queue : pool->queues_) {
    if (queue != nullptr) pool->applyMask(queue->handle);
  }
  return pool;
}

void QueuePool::applyMask(hsa_queue_t* queue) const {
  const hsa_status_t status = hsa_amd_queue_cu_set_mask(queue, 32 * mask_.size(), mask_.data());
  // HSA_CU_MASK, which holds for the whole process, may have taken some units away.
  if (static_cast<int>(status) != HSA_STATUS_CU_MASK_REDUCED) check(status, "set a queue's mask");
}

Queue& QueuePool::join(const Queue* wanted) {
  const std::scoped_lock lock(mutex_);
  const auto usable = std::span(streams_).first(kind_ == Kind::Cooperative ? 1 : kQueues);
  const uint32_t index =
      wanted != nullptr ? wanted->index : std::ranges::min_element(usable) - usable.begin();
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
  if (queues_[index] != nullptr) return *queues_[index];
  const hsa_queue_type32_t type =
      kind_ == Kind::Cooperative ? HSA_QUEUE_TYPE_COOPERATIVE : HSA_QUEUE_TYPE_MULTI;
  hsa_queue_t* queue = nullptr;
  check(hsa_queue_create(device_.agent, ringPackets(), type, onQueueError, &device_, UINT32_MAX,
                         UINT32_MAX, &queue),
        "create a queue");
  std::unique_ptr<hsa_queue_t, decltype(&hsa_queue_destroy)> unfinished(queue, hsa_queue_destroy);
  // Events need timestamps, and the switch must be set before the queue's first packet.
  check(hsa_amd_profiling_set_profiler_enabled(queue, 1), "turn a queue's timestamps on");
  if (kind_ == Kind::HighPriority || kind_ == Kind::LowPriority) {
    const hsa_amd_queue_priority_t priority =
        kind_ == Kind::HighPriority ? HSA_AMD_QUEUE_PRIORITY_HIGH : HSA_AMD_QUEUE_PRIORITY_LOW;
    check(hsa_amd_queue_set_priority(queue, priority), "set a queue's priority");
  }
  if (!mask_.empty()) applyMask(queue);
  auto made = std::make_unique<Queue>(queue, *this, index);
  watchForFaults(*made);
  std::ignore = unfinished.release();
  queues_[index] = made.release();
  return *queues_[index];
}

}  // namespace hipshot::device
