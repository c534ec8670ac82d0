#include "channel/seniority.hpp"

#include "channel/host_step.hpp"
#include "channel/pump.hpp"

namespace hipshot::channel {

using Clock = std::chrono::steady_clock;

uint64_t Seniority::nextSerial() noexcept {
  static constinit std::atomic<uint64_t> next = 0;
  return next++;
}

bool Seniority::findsOlder(device::Queue& queue, uint64_t serial) noexcept {
  constexpr std::chrono::seconds kPatience{1};
  // The work of a host step is as old as that step.
  if (lanes_.isBorrowed() || servedChannel != nullptr) return false;
  for (auto other = queue.backlogs.begin();
       other != queue.backlogs.end() && other->first < serial;) {
    if (other->first == announced_.serial) {
      ++other;
      continue;
    }
    device::Queue::Backlog& older = other->second;
    const Clock::time_point now = Clock::now();
    if (!queue.ring.isEmpty()) older.stuckSince = std::max(older.stuckSince, now);
    if (older.stuckSince > now - kPatience) return hasYielded_ = older.holdsOthersUp = true;
    other = queue.backlogs.erase(other);
    queue.hasBacklogs = !queue.backlogs.empty();
  }
  return false;
}

void Seniority::announce(uint64_t serial, bool hasComeFurther) noexcept {
  Announcement newer = {.serial = serial, .isYielding = std::exchange(hasYielded_, false)};
  if (lanes_.isBorrowed() || (serial == kNewest && announced_.serial == kNewest)) return;
  lanes_.forEachOrdinaryQueue([&](const device::Queue&) { ++newer.queues; });
  if (newer == announced_ && !hasComeFurther) return;

  // One that yields is not stuck itself. It goes on when the one in its way is passed.
  const Clock::time_point stuckSince = newer.isYielding ? Clock::time_point::max() : Clock::now();
  bool heldOthersUp = false;
  lanes_.forEachOrdinaryQueue([&](device::Queue& queue) {
    const std::scoped_lock lock(queue.lock);
    if (const auto older = queue.backlogs.extract(announced_.serial)) {
      heldOthersUp |= older.mapped().holdsOthersUp;
    }
    try {
      if (serial != kNewest) queue.backlogs.try_emplace(serial, stuckSince);
    } catch (const std::bad_alloc&) {
      newer.queues = 0;  // so that it is announced again
    }
    queue.hasBacklogs = !queue.backlogs.empty();
  });
  announced_ = newer;
  if (heldOthersUp) pump::wake();
}

}  // namespace hipshot::channel
