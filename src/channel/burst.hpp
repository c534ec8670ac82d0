// The heart of a launch: reserve, copy, patch, publish and ring.

#pragma once

#include <algorithm>
#include <array>

#include "channel/backlog.hpp"
#include "channel/commands.hpp"

namespace hipshot::channel {

// Whole stages that are published together, with one doorbell for each of their queues. Their
// batches may wait for each other, so all of them go or none.
class Burst {
 public:
  // What the batches' patches stand for.
  struct PatchValues {
    const hsa_signal_t* signals;
    bool acquiresAtEntry;
  };

  size_t packets() const { return packets_; }
  // Whether any stage would still fit.
  bool hasRoomForStage() const { return batchCount_ < kMaxLanes; }

  void add(const aql::Batch& batch, device::Queue& queue) {
    const size_t packets = batch.packets().size();
    if (packets == 0) return;
    packets_ += packets;
    batches_[batchCount_++] = {&batch, &queue};
    RingShare* end = shares_.data() + shareCount_;
    RingShare* share = std::ranges::lower_bound(shares_.data(), end, &queue, {}, &RingShare::queue);
    if (share == end || share->queue != &queue) {
      std::move_backward(share, end, end + 1);
      *share = {&queue, 0};
      ++shareCount_;
    }
    share->packets += packets;
  }

  // If the rings are too full and it `waitsInLine`, the same burst must be tried next.
  bool tryPublish(Backlog& backlog, PatchValues values, bool waitsInLine) {
    const std::span shares(shares_.data(), shareCount_);
    for (const RingShare& share : shares) share.queue->lock.lock();
    const bool fits = backlog.tryTakeTurn(shares, waitsInLine);
    if (fits) {
      for (const RingShare& share : shares) share.queue->ring.reserve(share.packets);
      for (const auto [batch, queue] : std::span(batches_.data(), batchCount_)) {
        copy(*batch, queue->ring, values);
      }
      // The queue of the first batch, a producer, starts first.
      if (batchCount_ != 0) batches_[0].queue->ring.commit();
      for (const RingShare& share : shares) {
        if (share.queue != batches_[0].queue) share.queue->ring.commit();
      }
    }
    for (const RingShare& share : shares) share.queue->lock.unlock();
    return fits;
  }

 private:
  static constexpr size_t kMaxLanes = Commands::kMaxLanes;

  struct Placed {
    const aql::Batch* batch;
    device::Queue* queue;
  };

  static void copy(const aql::Batch& batch, aql::Ring& ring, PatchValues values) {
    const aql::Ring::Appended copied = ring.append(batch.packets());
    for (const aql::Patch patch : batch.patches()) {
      if (patch.kind == aql::Patch::Kind::Signal) [[likely]] {
        copied.set(patch.word, values.signals[patch.operand].handle);
      } else if (values.acquiresAtEntry) {
        const size_t position = patch.word / aql::Packet::kWords;
        aql::Packet acquiring = batch.packets()[position];
        acquiring.widen({.acquire = aql::Scope::System});
        ring.setHeader(copied.first + position, acquiring);
      }
    }
  }

  size_t packets_ = 0;
  size_t batchCount_ = 0;
  size_t shareCount_ = 0;
  std::array<RingShare, kMaxLanes> shares_;  // by address, the order of their locks
  std::array<Placed, 2 * kMaxLanes> batches_;
};

}  // namespace hipshot::channel
