// The hardware queues of one GPU. Streams and graph lanes share them, because a GPU slows down when
// it has more queues than pipes to serve them.

#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/device.hpp"
#include "device/queue.hpp"

namespace hipshot::device {

// Queues of one kind, made on demand and kept until the pool goes.
//
// A stream claims a queue while it has work in flight, and so does each side lane of its graphs. A
// claim takes a queue that nobody else has, if there is one. Streams alone spread over four queues
// at most. Up to four more are made so that a side lane or a value wait need not share a stream's.
// If GPU_MAX_HW_QUEUES is set, it is the limit for both.
//
// Threading: any thread may call it. Claims take no lock, unless they make a queue.
class QueuePool {
 public:
  // The size of each ring: a power of two from 64.
  static uint32_t ringPackets();
  // The most ordinary lanes that a graph may have on one GPU. Each needs a queue of its own.
  static uint8_t lanesPerGraph();

  enum class Kind : uint8_t { Normal, HighPriority, LowPriority, Cooperative };

  // A `mask` has a bit for each compute unit that the queues may use.
  explicit QueuePool(Device& device, Kind kind = Kind::Normal, std::vector<uint32_t> mask = {});
  // The GPU must have finished with the queues.
  ~QueuePool();

  // The pool that all streams of that kind share. It lives as long as the process.
  static QueuePool& of(Device& device, Kind kind = Kind::Normal);
  // ROCr has one such queue for a GPU, and gives it to all its clients.
  static Queue& cooperativeQueueOf(Device& device) { return of(device, Kind::Cooperative).at(0); }

  Device& device() const { return device_; }

  // The queue with that index, which is made now if need be, with those before it.
  Queue& at(uint32_t index);

  // Counts a new stream, and returns the queue that it should try first.
  Queue& addStream();
  void removeStream() noexcept { --streams_; }

  bool has(const Queue& queue) const;
  bool hasFreeQueue() const;

  // Succeeds only if the queue is free.
  static bool tryClaimForStream(Queue& queue) {
    Claims free;
    return queue.claims.compare_exchange_strong(free, {.streams = 1});
  }
  Queue& claimForStream();
  static void releaseStream(Queue& queue) noexcept;

  // The queue is none of `siblings`.
  Queue& claimForSideLane(std::span<Queue* const> siblings);
  static void releaseSideLane(Queue& queue) noexcept;

  // Keeps all others off a queue that one stream alone has claimed, unless that would leave them
  // too few queues.
  bool tryMakeExclusive(Queue& queue);
  void endExclusive(Queue& queue) noexcept;

 private:
  std::span<const std::unique_ptr<Queue>> existing() const {
    return std::span(queues_).first(count_.load(std::memory_order_acquire));
  }
  template <class Cost>
  Queue& claim(Claims added, uint32_t mostQueues, std::span<Queue* const> excluded, Cost costOf);
  std::unique_ptr<Queue> makeQueue();

  Device& device_;
  const Kind kind_;
  const std::vector<uint32_t> mask_;
  std::mutex making_;
  std::vector<std::unique_ptr<Queue>> queues_;  // has room for the most that there can be
  std::atomic<uint32_t> count_ = 0;
  std::atomic<uint32_t> streams_ = 0;
  std::atomic<uint32_t> exclusiveQueues_ = 0;
};

}  // namespace hipshot::device
