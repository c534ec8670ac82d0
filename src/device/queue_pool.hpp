// The hardware queues of one GPU. Streams and graph lanes share them, because a GPU slows down when
// it has more queues than pipes to serve them.

#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "aql/ring.hpp"
#include "base/spin_lock.hpp"

namespace hipshot::device {

class Device;
class QueuePool;

// Lives as long as the process. Whoever holds several locks at once takes them in order of
// address.
struct alignas(64) Queue {
  Queue(hsa_queue_t* queue, QueuePool& pool, uint32_t index)
      : handle(queue), pool(pool), index(index), ring(queue) {}

  hsa_queue_t* const handle;
  QueuePool& pool;
  const uint32_t index;  // in the pool
  SpinLock lock;         // guards `ring`
  aql::Ring ring;
};

// Up to four queues of one kind, made on demand. It lives as long as the process.
class QueuePool {
 public:
  static constexpr uint32_t kQueues = 4;
  // The size of each ring: a power of two from 64.
  static uint32_t ringPackets();

  enum class Kind : uint8_t {
    Normal,
    HighPriority,
    LowPriority,
    Cooperative,  // ROCr has one such queue for a GPU, so it takes no graphs
  };

  struct Unmask {
    void operator()(QueuePool* pool) const noexcept { pool->isLent_ = false; }
  };
  // Its work must have finished when it is dropped, because the next user sets another mask.
  using Masked = std::unique_ptr<QueuePool, Unmask>;

  explicit QueuePool(Device& device, Kind kind = Kind::Normal) : device_(device), kind_(kind) {}

  // The pool that all streams of that kind share.
  static QueuePool& of(Device& device, Kind kind);
  // A pool for one user, whose queues run on the compute units that have a bit in `mask`.
  static Masked lendMasked(Device& device, std::span<const uint32_t> mask);

  Device& device() const { return device_; }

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
  void applyMask(hsa_queue_t* queue) const;

  Device& device_;
  const Kind kind_;
  std::mutex mutex_;
  std::atomic<bool> hasAll_ = false;
  std::array<Queue*, kQueues> queues_{};
  std::array<uint32_t, kQueues> streams_{};
  std::atomic<Order> order_ = Order{3, 2, 1, 0};
  std::vector<uint32_t> mask_;  // empty in shared pools
  std::atomic<bool> isLent_ = false;
};

}  // namespace hipshot::device
