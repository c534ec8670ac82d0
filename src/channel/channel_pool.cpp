#include "channel/channel_pool.hpp"

#include <list>
#include <mutex>

namespace hipshot::channel {
namespace {

class ChannelPool {
 public:
  explicit ChannelPool(device::Device& device) : device_(device) {}

  PooledChannel& take(device::QueuePool& pool, const device::Queue* queue) {
    const std::scoped_lock lock(mutex_);
    if (!returned_.empty() && !returned_.front()->settle().isReached()) {
      // One that stalls must not hide the idle ones behind it.
      returned_.splice(returned_.end(), returned_, returned_.begin());
    }
    if (returned_.empty() || !returned_.front()->settle().isReached()) {
      auto added = std::make_unique<PooledChannel>(device_);
      returned_.push_front(added.get());
      added->older = newest_;
      newest_ = added.release();
    }
    PooledChannel& idle = *returned_.front();
    // Its past work has finished, and the null stream must not wait for its next user's instead.
    idle.followedByNullAt = idle.legacySubmissions.load();
    observe(true);
    idle.open(pool, queue);
    lent_.splice(lent_.end(), returned_, returned_.begin());
    return *lent_.back();
  }

  void giveBack(PooledChannel& channel) noexcept {
    channel.close();
    const std::scoped_lock lock(mutex_);
    returned_.splice(returned_.end(), lent_, lent_.begin());
    returned_.back() = &channel;
  }

  PooledChannel* newest() const { return newest_; }

 private:
  device::Device& device_;
  std::atomic<PooledChannel*> newest_ = nullptr;
  std::mutex mutex_;
  std::list<PooledChannel*> returned_;  // oldest first
  std::list<PooledChannel*> lent_;      // only their list nodes, so that returning one cannot fail
};

}  // namespace

void ReturnChannel::operator()(PooledChannel* channel) const noexcept {
  device::stateOf<ChannelPool>(channel->device()).giveBack(*channel);
}

ChannelLease leaseChannel(device::QueuePool& pool) {
  return ChannelLease(&device::stateOf<ChannelPool>(pool.device()).take(pool, nullptr));
}

ChannelLease leaseChannel(device::Device& device) { return leaseChannel(device.queues); }

ChannelLease leaseChannelFor(const Channel& client, device::Device& device) {
  if (&client.device() != &device) return leaseChannel(device);
  const device::Queue& queue = client.queue();
  return ChannelLease(&device::stateOf<ChannelPool>(device).take(queue.pool, &queue));
}

PooledChannel* newestChannel(device::Device& device) {
  return device::stateOf<ChannelPool>(device).newest();
}

void synchronize(device::Device& device) {
  // All are asked before any is waited for, so that the round trips overlap.
  PooledChannel* const newest = newestChannel(device);
  for (PooledChannel* channel = newest; channel != nullptr; channel = channel->older) {
    channel->settle();
  }
  for (PooledChannel* channel = newest; channel != nullptr; channel = channel->older) {
    channel->synchronize();
  }
  for (device::Device* other : device::all()) {
    if (other == &device) continue;
    for (PooledChannel* channel = newestChannel(*other); channel; channel = channel->older) {
      channel->lastAbroad().wait();
    }
  }
  device::throwIfFaulted();
}

}  // namespace hipshot::channel
