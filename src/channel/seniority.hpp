#pragma once

#include <cstdint>

#include "channel/lanes.hpp"

namespace hipshot::channel {

// Keeps the work of channels that share a hardware queue in the order of submission, although some
// of it is in backlogs. A kernel may spin until an earlier one of another stream has run, as
// collectives do across ranks, and would wait for ever if it got in front of that one.
//
// A backlog that has been stuck for a second while the queue was empty is passed. It may be waiting
// for the very work that it holds up, through a host function or a value wait.
//
// Threading: its channel's lock guards it.
class Seniority {
 public:
  // Of work that is being submitted now, and so is in no backlog.
  static constexpr uint64_t kNewest = UINT64_MAX;

  // For work that joins a backlog. They rise, throughout the process.
  static uint64_t nextSerial() noexcept;

  explicit Seniority(const Lanes& lanes) : lanes_(lanes) {}

  // Whether older work of another channel is still to enter the queue, whose lock must be held. If
  // so, the pump is woken when that has come further.
  bool mustYield(device::Queue& queue, uint64_t serial) noexcept {
    return !queue.backlogs.empty() && findsOlder(queue, serial);
  }

  // Tells the channel's queues of its oldest unpublished work, which is kNewest if there is none.
  // It follows each attempt at that work.
  void announce(uint64_t serial, bool hasComeFurther) noexcept;
  // The same when more work has joined the backlog, perhaps for further queues.
  void announceAgain(uint64_t serial) noexcept {
    hasYielded_ |= announced_.isYielding && serial == announced_.serial;
    announce(serial, false);
  }

 private:
  struct Announcement {
    uint64_t serial = kNewest;
    size_t queues = 0;
    bool isYielding = false;

    bool operator==(const Announcement&) const = default;
  };

  bool findsOlder(device::Queue& queue, uint64_t serial) noexcept;

  const Lanes& lanes_;
  Announcement announced_;
  bool hasYielded_ = false;  // since the last call of announce()
};

}  // namespace hipshot::channel
