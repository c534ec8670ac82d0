#pragma once

#include <atomic>

#include "base/ref.hpp"
#include "channel/run_ahead.hpp"
#include "channel/timeline.hpp"

namespace hipshot::channel {

// One place in a channel's work that other queues can wait for, and that has a timestamp: a packet
// or a copy with a completion signal of its own. Recording an event makes one.
//
// Lifetime: its channel holds a reference until it is reached, and whoever publishes a wait for it
//           holds one until that wait is over. Only then can the signal serve again.
class Marker : public RefCounted<Marker> {
 public:
  using Kind = aql::Signal::Kind;

  // It will come after all the tickets that `timeline` has issued, whose channel must be locked.
  // `heldUntil` is the ticket of the channel's latest value wait.
  explicit Marker(Timeline& timeline, Kind kind = Kind::Polled, Ticket heldUntil = 0)
      : timeline_(&timeline),
        signal_(timeline.device(), 1, kind),
        afterTicket_(timeline.lastTicket()),
        heldUntil_(heldUntil),
        kind_(kind) {}

  Timeline& timeline() const { return *timeline_; }
  const aql::Signal& signal() const { return signal_; }
  bool interrupts() const { return kind_ == Kind::Interrupt; }
  size_t runAheadBytes() const {
    return interrupts() ? RunAhead::kInterruptSignalBytes : RunAhead::kSignalBytes;
  }

  bool isReached() const { return signal_.value() == 0; }
  bool comesAfter(const Point& point) const {
    return point.timeline == timeline_ && afterTicket_ >= point.ticket;
  }

  // Another queue may wait for it only once this holds. A packet in a backlog might later land
  // behind the waiter in the same ring, and one behind a value wait may depend on what the waiter
  // would hold up. If it does not hold, the pump is woken when it does.
  bool isAwaitable() const noexcept;
  bool isAwaitableBy(const Timeline& waiter) const noexcept {
    return timeline_.get() == &waiter || isAwaitable();
  }
  void markPublished() noexcept;

  // When it was reached, in nanoseconds of the system's clock. It must have been.
  uint64_t nanoseconds() const;

 private:
  enum class State : uint8_t { Unpublished, Awaited, Published };

  const Ref<Timeline> timeline_;
  const PooledSignal signal_;
  const Ticket afterTicket_;
  const Ticket heldUntil_;
  const Kind kind_;
  mutable std::atomic<State> state_ = State::Unpublished;
  mutable std::atomic<uint64_t> nanoseconds_ = 0;
};

}  // namespace hipshot::channel
