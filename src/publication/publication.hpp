#pragma once

#include "channel/launches_in_flight.hpp"

namespace hipshot::publication {

struct Pm4Totals {
  size_t buffers = 0;
  size_t dispatches = 0;
  size_t words = 0;
};

// A way by which one compiled graph's commands reach the GPU. One that keeps a form of its own is
// told of each change, and retires what it replaces to `launches`.
//
// Lifetime:  it must outlive its launches, which run one after another.
// Threading: its owner locks.
class Publication {
 public:
  virtual ~Publication() = default;

  // The batch at that position has changed. Or all may have, or the code that they name.
  virtual void outdate(size_t /*position*/) noexcept {}
  virtual void outdateAll() noexcept {}
  // It comes after changes, and before the next launch.
  virtual void update(const channel::Commands& /*commands*/,
                      channel::LaunchesInFlight& /*launches*/) {}
  // Does now what the first launch from that queue would have to.
  virtual void prepareFor(const device::Queue& /*queue*/, channel::LaunchesInFlight& /*launches*/) {
  }

  // Returns the ticket of the launch's end. If it throws, the launch has not begun.
  virtual channel::Ticket launch(const channel::Commands& commands,
                                 const channel::LaunchRequest& request, channel::Channel& channel,
                                 channel::LaunchesInFlight& launches) = 0;

  virtual bool isByGpu() const { return false; }
  virtual Pm4Totals pm4Totals() const { return {}; }
  // What it holds, as running ahead counts it.
  virtual size_t bytes() const { return 0; }
};

// The host copies the packets into the rings at each launch.
class HostCopy final : public Publication {
 public:
  channel::Ticket launch(const channel::Commands& commands, const channel::LaunchRequest& request,
                         channel::Channel& channel,
                         channel::LaunchesInFlight& /*launches*/) override {
    return channel.launch(commands, request);
  }
};

}  // namespace hipshot::publication
