#include "channel/place_in_line.hpp"

#include "channel/pump.hpp"

namespace hipshot::channel {

void PlaceInLine::waitForTurn(std::span<const RingShare> shares) noexcept {
  for (const auto [queue, packets] : shares) {
    aql::Ring& ring = queue->ring;
    if (ring.hasRoom(packets + kWakeUpSlots)) continue;
    if (!ring.hasTaken(queue->wakeUpEnd) || !ring.hasRoom(1)) continue;
    // While the GPU advances, the pump's timer refills the ring long before this packet's turn.
    const aql::Packet wakeUp = aql::barrier({}, {}, pump::wakeSignal());
    ring.publish({&wakeUp, 1});
    queue->wakeUpEnd = ring.writeIndex();
  }
  if (isWaiting_) return;
  try {
    for (const RingShare& share : shares) share.queue->line.makeRoomFor(1);
  } catch (const std::bad_alloc&) {
    return;  // It tries again at its next attempt.
  }
  for (const RingShare& share : shares) share.queue->line.push(this);
  isWaiting_ = true;
  // The ring may have emptied already, and the pump may be in one of its long sleeps.
  pump::wake();
}

void PlaceInLine::leave(std::span<const RingShare> shares) noexcept {
  isWaiting_ = false;
  for (const RingShare& share : shares) {
    share.queue->line.pop();
    if (!share.queue->line.empty()) pump::wake();
  }
}

}  // namespace hipshot::channel
