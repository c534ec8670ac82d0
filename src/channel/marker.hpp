#pragma once

#include <atomic>

#include "aql/signal.hpp"
#include "base/ref.hpp"
#include "device/device.hpp"

namespace hipshot::channel {

class Channel;

// One place in a channel's work that other queues can wait for, and that has a timestamp: a barrier
// packet with a completion signal of its own. Recording an event makes one.
//
// Lifetime: whoever publishes a wait for the signal holds a reference until that wait is over. The
//           signal is used again only after that, and after its own packet has completed.
class Marker : public RefCounted<Marker> {
 public:
  // Its packet will be among the work of `channel`.
  explicit Marker(Channel& channel);
  ~Marker();

  Channel& channel() const { return channel_; }
  hsa_signal_t signal() const { return signal_.handle(); }

  bool isReached() const { return signal_.value() == 0; }

  // A queue may wait for it only once this holds. Before, its packet is in a backlog, and might
  // later land behind the waiter in the same ring.
  bool isAwaitable() const { return published_.load(std::memory_order_acquire) || isReached(); }
  void markPublished() { published_.store(true, std::memory_order_release); }

  // When it was reached, in nanoseconds of the system's clock. It must have been.
  uint64_t nanoseconds() const;

  // A ticket of its channel that it comes after.
  uint64_t afterTicket = 0;

 private:
  Channel& channel_;
  aql::Signal signal_;
  std::atomic<bool> published_ = false;
  mutable std::atomic<uint64_t> nanoseconds_ = 0;
};

}  // namespace hipshot::channel
