#pragma once

#include <memory>
#include <span>
#include <vector>

#include "aql/batch.hpp"
#include "device/queue_pool.hpp"

namespace hipshot::channel {

// The hardware queues that one channel has claimed: its own, which is lane 0 of its device, and
// those of its graphs' side lanes. They stay the same while it has work in flight, and it has none
// when it is idle.
//
// Threading: its channel's lock guards it.
class Lanes {
 public:
  explicit Lanes(device::QueuePool& pool);
  // The pool serves this channel alone.
  explicit Lanes(std::unique_ptr<device::QueuePool> pool) : Lanes(*pool) {
    ownPool_ = std::move(pool);
  }
  // For work on behalf of a channel that has claimed `queue`, and that outlasts this.
  explicit Lanes(device::Queue& queue);
  Lanes(const Lanes&) = delete;
  Lanes& operator=(const Lanes&) = delete;
  ~Lanes() { close(); }

  bool isBorrowed() const { return isBorrowed_; }
  aql::Lane ownLane() const { return ownLane_; }
  bool hasOwnQueue() const { return own_ != nullptr; }
  device::Queue& ownQueue() const { return *own_; }
  device::Queue& operator[](aql::Lane lane) const {
    return lane == ownLane_ ? *own_ : *side_[indexOf(lane)];
  }

  // All that it has claimed but the cooperative ones.
  template <class Visit>
  void forEachOrdinaryQueue(Visit visit) const {
    visit(*own_);
    for (size_t index = 0; hasSideLanes_ && index < side_.size(); ++index) {
      if (isOrdinarySideLane(index)) visit(*side_[index]);
    }
  }

  // Whether others have claimed its own queue too.
  bool sharesOwnQueue() const {
    const device::Claims claims = own_->claims.load(std::memory_order_relaxed);
    return !isBorrowed_ && claims.streams + claims.sideLanes > 1;
  }

  // Claims the queue that it had last, if that is free.
  bool tryReclaimOwnQueue() {
    if (device::QueuePool::tryClaimForStream(*last_)) own_ = last_;
    return hasOwnQueue();
  }
  void claimOwnQueue() { own_ = last_ = &pool_->claimForStream(); }

  bool has(aql::Lane lane) const { return !side_.empty() && side_[indexOf(lane)] != nullptr; }
  void claim(aql::Lane lane);
  // Whether a claim for the lane would get a free queue that exists.
  bool hasFreeQueueFor(aql::Lane lane) const {
    return lane.index == aql::Lane::kCooperative || poolOf(lane).hasFreeQueue();
  }

  // Keeps all others off its own queue, if the pool allows it.
  bool tryMakeExclusive() {
    return isExclusive_ = isExclusive_ || (!isBorrowed_ && pool_->tryMakeExclusive(*own_));
  }
  void endExclusive() noexcept {
    if (std::exchange(isExclusive_, false)) pool_->endExclusive(*own_);
  }

  // The channel must be idle for these. After close(), it can claim nothing.
  void release() noexcept;
  void close() noexcept;

 private:
  static size_t indexOf(aql::Lane lane) {
    return size_t{lane.device} * aql::Lane::kMostPerDevice + lane.index;
  }
  bool isOrdinarySideLane(size_t index) const {
    return side_[index] != nullptr && index % aql::Lane::kMostPerDevice != aql::Lane::kCooperative;
  }
  device::QueuePool& poolOf(aql::Lane lane) const;

  device::Queue* own_ = nullptr;
  device::Queue* last_;
  const aql::Lane ownLane_;
  const bool isBorrowed_ = false;
  bool isExclusive_ = false;
  bool hasSideLanes_ = false;
  std::vector<device::Queue*> side_;  // by device and index; empty until one is claimed
  device::QueuePool* pool_ = nullptr;
  std::unique_ptr<device::QueuePool> ownPool_;
};

}  // namespace hipshot::channel
