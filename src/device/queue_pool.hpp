// The hardware queues of one GPU. Streams and graph lanes share them, because a GPU slows down when
// it has more queues than pipes to serve them.

#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "aql/ring.hpp"
#include "base/spin_lock.hpp"

namespace hipshot::device {

class Device;

// Lives as long as the process. Whoever holds several locks at once takes them in order of
// address.
struct alignas(64) Queue {
  Queue(hsa_queue_t* queue, uint32_t index) : handle(queue), index(index), ring(queue) {}

  hsa_queue_t* const handle;
  const uint32_t index;
  SpinLock lock;  // guards `ring`
  aql::Ring ring;
};

class QueuePool {
 public:
  static constexpr uint32_t kQueues = 4;
  static constexpr uint32_t kRingPackets = 16384;

  explicit QueuePool(Device& device) : device_(device) {}

  // The queue with the fewest streams, made if need be, or else `wanted`. It counts one more until
  // leave().
  Queue& join(const Queue* wanted = nullptr);
  void leave(const Queue& queue);

  // Makes all the queues, so that operator[] is valid for each.
  void createAll();
  Queue& operator[](uint32_t index) const { return *queues_[index]; }

  // By rising number of streams. Among equals, the one that join() would choose comes last.
  using Order = std::array<uint8_t, kQueues>;
  Order quietestFirst() const { return order_.load(std::memory_order_relaxed); }

 private:
  void reorder();
  Queue& create(uint32_t index);

  Device& device_;
  std::mutex mutex_;
  std::atomic<bool> hasAll_ = false;
  std::array<Queue*, kQueues> queues_{};
  std::array<uint32_t, kQueues> streams_{};
  std::atomic<Order> order_ = Order{3, 2, 1, 0};
};

}  // namespace hipshot::device
