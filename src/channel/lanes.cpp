#include "channel/lanes.hpp"

namespace hipshot::channel {

using aql::Lane;
using device::Queue;
using device::QueuePool;

Lanes::Lanes(QueuePool& pool)
    : last_(&pool.addStream()),
      ownLane_{static_cast<uint8_t>(pool.device().ordinal)},
      pool_(&pool) {}

Lanes::Lanes(Queue& queue)
    : own_(&queue),
      last_(&queue),
      ownLane_{static_cast<uint8_t>(queue.device.ordinal)},
      isBorrowed_(true) {}

// At home, lanes stay in the stream's pool, and so keep its priority and its mask.
QueuePool& Lanes::poolOf(Lane lane) const {
  return lane.device == ownLane_.device ? *pool_ : QueuePool::of(device::at(lane.device));
}

void Lanes::claim(Lane lane) {
  if (side_.empty()) side_.resize(device::all().size() * Lane::kMostPerDevice);
  if (lane.index == Lane::kCooperative) {
    side_[indexOf(lane)] = &QueuePool::cooperativeQueueOf(device::at(lane.device));
    return;
  }
  std::array<Queue*, Lane::kMostOrdinary + 1> siblings{own_};
  std::copy_n(&side_[indexOf({lane.device, 0})], Lane::kMostOrdinary, &siblings[1]);
  side_[indexOf(lane)] = &poolOf(lane).claimForSideLane(siblings);
  hasSideLanes_ = true;
}

void Lanes::release() noexcept {
  if (own_ == nullptr || isBorrowed_) return;
  endExclusive();
  QueuePool::releaseStream(*std::exchange(own_, nullptr));
  if (!std::exchange(hasSideLanes_, false)) return;
  for (size_t index = 0; index < side_.size(); ++index) {
    if (isOrdinarySideLane(index))
      QueuePool::releaseSideLane(*std::exchange(side_[index], nullptr));
  }
}

void Lanes::close() noexcept {
  release();
  if (pool_ != nullptr) std::exchange(pool_, nullptr)->removeStream();
  ownPool_.reset();
}

}  // namespace hipshot::channel
