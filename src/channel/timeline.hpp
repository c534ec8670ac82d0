// How the host knows how far the GPU has come with a channel's work.

#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>

#include "base/ref.hpp"
#include "channel/pooled_signal.hpp"

namespace hipshot::channel {

// The number of a packet among those that carry its channel's timeline, from 1.
using Ticket = uint64_t;

// One signal that counts the packets which carry it. They complete in order, so it is never armed
// again. Channel is its one implementation; this is all that most holders of a point need of that.
//
// Threading: any thread may call it, but tickets are issued under the channel's lock.
class Timeline : public RefCounted<Timeline> {
 public:
  explicit Timeline(device::Device& device) : device_(device), signal_(device, INT64_MAX) {}
  virtual ~Timeline() = default;

  device::Device& device() const { return device_; }
  hsa_signal_t signal() const { return signal_.handle(); }

  Ticket lastTicket() const { return lastTicket_; }
  Ticket nextTicket() const { return lastTicket_ + 1; }
  Ticket issueTicket() { return ++lastTicket_; }

  // By what the host has seen already. The signal itself is the GPU's cache line.
  bool isKnownToHaveReached(Ticket ticket) const {
    return ticket <= reached_.load(std::memory_order_acquire);
  }

  bool hasReached(Ticket ticket) const {
    if (isKnownToHaveReached(ticket)) return true;
    const auto reached = static_cast<Ticket>(INT64_MAX - signal_.value());
    reached_.store(reached, std::memory_order_release);
    return ticket <= reached;
  }

  virtual void waitUntilReached(Ticket ticket) = 0;
  // Runs `cleanup` on a thread of the library soon after the ticket is reached. Until then, the
  // `bytes` that it will free count as running ahead.
  virtual void afterReaching(Ticket ticket, std::function<void()> cleanup, size_t bytes = 0) = 0;

  // What a tracer calls its stream: 0 is a null stream. It is set before any work is given.
  uint32_t streamNumber = 0;

 private:
  device::Device& device_;
  const PooledSignal signal_;                // counts down
  mutable std::atomic<Ticket> reached_ = 0;  // may lag behind the signal
  Ticket lastTicket_ = 0;
};

// A place in a channel's work that the host can ask about at any later time, also after the stream
// has gone. The null point has been reached.
struct Point {
  Ref<Timeline> timeline;
  Ticket ticket = 0;

  bool isReached() const { return !timeline || timeline->hasReached(ticket); }
  bool isKnownReached() const { return !timeline || timeline->isKnownToHaveReached(ticket); }
  bool isOn(const Timeline& other) const { return timeline.get() == &other; }

  void wait() const {
    if (timeline) timeline->waitUntilReached(ticket);
  }

  // Staying on one timeline costs no atomic update.
  void moveTo(Timeline& other, Ticket later) {
    if (!isOn(other)) timeline = Ref(&other);
    ticket = later;
  }

  bool operator==(const Point&) const = default;
};

// Deletes the object, which holds about `bytes`, now or unprompted once the point is reached. If it
// throws, the caller still owns the object.
template <class T>
void deleteAfter(const Point& point, T* object, size_t bytes = sizeof(T)) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the object may own the point.
  const Point lastUse = point;
  if (lastUse.isReached()) {
    delete object;
  } else {
    lastUse.timeline->afterReaching(lastUse.ticket, [object] { delete object; }, bytes);
  }
}

}  // namespace hipshot::channel
