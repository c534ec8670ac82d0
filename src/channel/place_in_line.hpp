#pragma once

#include <span>

#include "device/queue.hpp"

namespace hipshot::channel {

// So many packets for that queue.
struct RingShare {
  device::Queue* queue;
  size_t packets;
};

// A channel's place among those that wait for room in rings. Each ring serves its line in order of
// arrival, so a stream that needs many slots at once is not starved by one that takes each as it
// comes free. A channel joins the lines of all its rings in one step, so no two lines disagree.
//
// Threading: its channel's lock guards it, and the queues' locks must be held.
class PlaceInLine {
 public:
  bool isWaiting() const { return isWaiting_; }

  // Whether the shares may be published now, all of them. If so, it has left the lines.
  bool tryTakeTurn(std::span<const RingShare> shares) noexcept {
    for (const auto [queue, packets] : shares) {
      const bool isFirst = queue->line.empty() || queue->line.front() == this;
      if (!isFirst || !queue->ring.hasRoom(packets + kWakeUpSlots)) return false;
    }
    if (isWaiting_) [[unlikely]] {
      leave(shares);
    }
    return true;
  }

  // The channel must ask for the same shares until it has had its turn. The pump is woken by then.
  void waitForTurn(std::span<const RingShare> shares) noexcept;

 private:
  // A full ring still has room for the packet that tells when it has emptied.
  static constexpr size_t kWakeUpSlots = 1;

  void leave(std::span<const RingShare> shares) noexcept;

  bool isWaiting_ = false;
};

}  // namespace hipshot::channel
