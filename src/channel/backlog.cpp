#include "channel/backlog.hpp"

namespace hipshot::channel {

void Backlog::publishWait(const aql::Packet& packet, const Ref<Marker>& awaited) noexcept {
  if (isEmpty() && awaited->isAwaitable()) return publish(packet);
  // The marker may be published at any moment now, and wake the pump.
  expectWakeUp();
  submit({.words = packet.words, .marker = awaited});
}

void Backlog::publishRecord(const aql::Packet& packet, const Ref<Marker>& completed) noexcept {
  if (isEmpty() && tryPublish(lanes_.ownQueue(), {&packet, 1})) return completed->markPublished();
  defer({.words = packet.words, .marker = completed, .completesMarker = true});
}

void Backlog::publishWakeUp() noexcept {
  expectWakeUp();
  publish(aql::barrier({}, {}, pump::wakeSignal()));
}

void Backlog::run(Ref<Step> step, size_t bytes) noexcept {
  submit({.step = std::move(step), .bytes = bytes});
}

void Backlog::submit(Entry entry) noexcept {
  if (!isEmpty() || attempt(entry) != Progress::Done) defer(std::move(entry));
}

void Backlog::defer(Entry entry) noexcept {
  entry.bytes += Fifo<Entry>::kMostBytesPerItem;
  runAhead_.charge(entry.bytes);
  entry.serial = Seniority::nextSerial();
  entries_.push(std::move(entry));
  seniority_.announceAgain(frontSerial());
  isEmpty_.store(false, std::memory_order_release);
  pump::add(drainer_);
}

Progress Backlog::drain() noexcept {
  if (reservedFor_ != std::thread::id() && reservedFor_ != std::this_thread::get_id()) {
    return Progress::Stalled;
  }
  bool hasComeFurther = false;
  while (!entries_.empty()) {
    const Progress progress = attempt(entries_.front());
    hasComeFurther |= progress != Progress::Stalled;
    if (progress != Progress::Done) break;
    runAhead_.refund(entries_.pop().bytes);
  }
  seniority_.announce(frontSerial(), hasComeFurther);
  if (!entries_.empty()) return hasComeFurther ? Progress::Partial : Progress::Stalled;
  isEmpty_.store(true, std::memory_order_release);
  return Progress::Done;
}

Progress Backlog::attempt(const Entry& entry) noexcept {
  if (entry.step) return entry.step->attempt();
  if (entry.marker && !entry.completesMarker && !entry.marker->isAwaitable()) {
    return Progress::Stalled;
  }
  const aql::Packet packet = {entry.words};
  if (!tryPublish(lanes_.ownQueue(), {&packet, 1})) return Progress::Stalled;
  if (entry.completesMarker) entry.marker->markPublished();
  return Progress::Done;
}

}  // namespace hipshot::channel
