#pragma once

#include <atomic>
#include <memory>

#include "channel/channel.hpp"

namespace hipshot::channel {

// A channel, with what the legacy null stream needs to know of it. That may outlast its stream.
struct PooledChannel : Channel {
  using Channel::Channel;

  // Counts submissions that the null stream orders itself with, or that were made on it.
  std::atomic<uint64_t> legacySubmissions = 0;
  std::atomic<uint64_t> followedByNullAt = 0;  // this channel's count when the null stream last did
  std::atomic<uint64_t> followedNullAt = 0;    // the null stream's count when this channel last did

  PooledChannel* older = nullptr;  // the list of all its device's channels, which only grows
};

struct ReturnChannel {
  void operator()(PooledChannel* channel) const noexcept;
};

// It may be dropped with work in flight, which runs on. The channel is lent again after that.
using ChannelLease = std::unique_ptr<PooledChannel, ReturnChannel>;

ChannelLease leaseChannel(device::QueuePool& pool);
ChannelLease leaseChannel(device::Device& device);  // on one of its normal queues
// For work on behalf of `client`. On its device that shares its queue, where no third stream's work
// can be in the way.
ChannelLease leaseChannelFor(const Channel& client, device::Device& device);

// The start of the list of every channel that the device has had, lent or not.
PooledChannel* newestChannel(device::Device& device);

// Waits for all work given to the device so far, and for graphs that span GPUs.
void synchronize(device::Device& device);

}  // namespace hipshot::channel
