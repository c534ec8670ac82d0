#pragma once

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/fifo.hpp"
#include "channel/lanes.hpp"
#include "channel/marker.hpp"
#include "channel/place_in_line.hpp"
#include "channel/pump.hpp"
#include "channel/seniority.hpp"

namespace hipshot::channel {

// The way by which all of a channel's work reaches its queues. Work goes straight through if it
// can. If a ring is full, or it has to wait for the host or for another backlog, it stays here with
// all later work, and the pump publishes it.
//
// Deadlock:  a packet is published only after those that it waits for, so everything in a ring can
//            finish and a full ring always empties. Waits for the host never enter a ring.
// Failure:   after makeRoom(), the next kMostPerCall additions cannot fail.
// Threading: its channel's lock guards it, but any thread may ask isEmpty().
class Backlog {
 public:
  static constexpr size_t kMostPerCall = 8;

  // Anything more than one packet for the channel's own queue.
  class Step : public RefCounted<Step> {
   public:
    Step() = default;
    virtual ~Step() = default;
    // All earlier work has been published. Unless it is done, it sees to it that the pump is woken.
    virtual Progress attempt() noexcept = 0;
  };

  // `drainer` is the job that calls drain().
  Backlog(const Lanes& lanes, RunAhead& runAhead, pump::Job& drainer)
      : lanes_(lanes), runAhead_(runAhead), drainer_(drainer) {}

  bool isEmpty() const { return isEmpty_.load(std::memory_order_acquire); }
  void makeRoom() { entries_.makeRoomFor(kMostPerCall); }
  void shrink() noexcept { entries_.shrink(); }

  void publish(const aql::Packet& packet) noexcept {
    if (!isEmpty() || !tryPublish(lanes_.ownQueue(), {&packet, 1})) [[unlikely]] {
      defer({.words = packet.words});
    }
  }
  // For a packet that waits for another channel's marker.
  void publishWait(const aql::Packet& packet, const Ref<Marker>& awaited) noexcept;
  // For a packet that completes the marker.
  void publishRecord(const aql::Packet& packet, const Ref<Marker>& completed) noexcept;
  // A packet that wakes the pump when all earlier ones have finished.
  void publishWakeUp() noexcept;

  // Attempts the step now if it can. `bytes` is what it keeps alive if it has to stay.
  void run(Ref<Step> step, size_t bytes) noexcept;
  // The same, without an attempt now.
  void defer(Ref<Step> step, size_t bytes) noexcept {
    defer({.step = std::move(step), .bytes = bytes});
  }
  // It must come before a packet that wakes the pump, which could otherwise find no job.
  void expectWakeUp() noexcept { pump::add(drainer_); }

  Progress drain() noexcept;
  // Keeps all other threads from draining it, if it is empty and nobody else has done so.
  bool tryReserve() noexcept {
    if (!isEmpty() || reservedFor_ != std::thread::id()) return false;
    reservedFor_ = std::this_thread::get_id();
    return true;
  }
  void endReservation() noexcept { reservedFor_ = {}; }

  // These are for steps.
  bool isInLine() const { return place_.isWaiting(); }
  bool tryPublish(device::Queue& queue, std::span<const aql::Packet> packets) noexcept {
    const RingShare share = {&queue, packets.size()};
    const std::scoped_lock lock(queue.lock);
    if (!tryTakeTurn({&share, 1}, /*waitsInLine=*/true)) return false;
    queue.ring.publish(packets);
    return true;
  }
  // Whether all the shares may be published now. Their queues' locks must be held. If the rings are
  // too full and it `waitsInLine`, the same shares must be tried next.
  bool tryTakeTurn(std::span<const RingShare> shares, bool waitsInLine) noexcept {
    const bool yields = !isInLine() && std::ranges::any_of(shares, [this](const RingShare& share) {
      return seniority_.mustYield(*share.queue, frontSerial());
    });
    if (!yields && place_.tryTakeTurn(shares)) [[likely]] {
      return true;
    }
    expectWakeUp();
    if (!yields && waitsInLine) place_.waitForTurn(shares);
    return false;
  }

 private:
  // A step, or else a packet.
  struct Entry {
    decltype(aql::Packet::words) words{};
    Ref<Marker> marker;  // that the packet waits for or completes, if any
    Ref<Step> step;
    uint64_t serial = 0;
    size_t bytes : 63 = 0;
    bool completesMarker : 1 = false;
  };

  // Of the work that is next to be published.
  uint64_t frontSerial() { return entries_.empty() ? Seniority::kNewest : entries_.front().serial; }
  void submit(Entry entry) noexcept;
  void defer(Entry entry) noexcept;
  Progress attempt(const Entry& entry) noexcept;

  std::atomic<bool> isEmpty_ = true;
  PlaceInLine place_;
  const Lanes& lanes_;
  Seniority seniority_{lanes_};
  Fifo<Entry> entries_;
  RunAhead& runAhead_;
  pump::Job& drainer_;
  std::thread::id reservedFor_;
};

}  // namespace hipshot::channel
