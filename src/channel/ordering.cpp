// Ordering a channel's later work after that of other channels.

#include "base/poller.hpp"
#include "channel/channel.hpp"

namespace hipshot::channel {

// Holds the backlog until a point that has later work behind it. A marker would come after that
// work, and not every GPU can wait for a count.
class Channel::PointWait final : public Backlog::Step {
 public:
  explicit PointWait(Point point) : point_(std::move(point)) {}

  Progress attempt() noexcept override {
    if (point_.isReached()) return Progress::Done;
    try {
      if (!isPolled_) pollUntil([point = point_] { return wakePumpAt(point); });
      isPolled_ = true;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the pump tries again.
    }
    return Progress::Stalled;
  }

 private:
  static bool wakePumpAt(const Point& point) {
    if (!point.isReached()) return false;
    pump::wake();
    return true;
  }

  const Point point_;
  bool isPolled_ = false;
};

void Channel::follow(const Ref<Marker>& marker) {
  if (&marker->timeline() == this) return;
  if (marker->isReached()) return followFinishedWork();
  const Submission submission(*this);
  if (tail_ == Tail::Detour) joinDetour();
  followLocked(marker);
}

void Channel::followLocked(const Ref<Marker>& marker) {
  oweSystemAcquire();
  if (marker->isReached()) return;
  awaitedMarkers_.reclaim(*this);
  awaitedMarkers_.makeRoomFor(1);
  awaitedMarkers_.retire(marker, nextTicket(), marker->runAheadBytes());
  backlog_.publishWait(aql::barrier({}, marker->signal().handle(), signal()), marker);
  issueTicket();
  setTail(Tail::Unsettled);
}

// That work may have written what this GPU has cached.
void Channel::followFinishedWork() {
  const std::scoped_lock lock(lock_);
  oweSystemAcquire();
}

void Channel::follow(const Point& point) {
  if (!point.timeline || point.isOn(*this)) return;
  if (point.isReached()) return followFinishedWork();
  if (!isBehind(point)) followUpTo(of(*point.timeline), &point);
}

void Channel::follow(Channel& other) {
  if (&other == this) return;
  std::unique_lock lock(other.lock_);
  const bool isIdle = other.tryRest();
  lock.unlock();
  isIdle ? followFinishedWork() : followUpTo(other, nullptr);
}

// A null `point` stands for all of the other's work.
void Channel::followUpTo(Channel& other, const Point* point) {
  const Pin pin(*this);
  std::unique_lock lock(other.lock_);
  const bool isIdle = other.isIdle();
  const bool isAheadInRing = !isIdle && other.backlog_.isEmpty() && other.tail_ != Tail::Detour &&
                             &other.lanes_.ownQueue() == &lanes_.ownQueue();
  const bool endsThere =
      point == nullptr || (other.tail_ == Tail::LastTicket && other.lastTicket() == point->ticket);
  const Ref<Marker> tail = !isIdle && !isAheadInRing && endsThere ? other.markTail() : nullptr;
  lock.unlock();
  if (isIdle) return followFinishedWork();
  if (tail) return follow(tail);

  const Submission submission(*this);
  if (tail_ == Tail::Detour) joinDetour();
  if (!isAheadInRing) {
    auto wait = makeRef<PointWait>(*point);
    backlog_.expectWakeUp();
    backlog_.run(std::move(wait), sizeof(PointWait));
  }
  oweSystemAcquire();
  setTail(Tail::Unsettled);  // Only a new packet stands behind that work.
}

// The channel must not be idle.
Ref<Marker> Channel::markTail() {
  if (tailMarker_) return tailMarker_;
  backlog_.makeRoom();
  return recordLocked(tail_ == Tail::Unsettled ? aql::Scope::System : aql::Scope::None,
                      Marker::Kind::Polled);
}

// It looks at the latest few waits only, since a held stream may have any number.
bool Channel::isBehind(const Point& point) {
  constexpr size_t kWaits = 8;
  const std::scoped_lock lock(lock_);
  const size_t count = awaitedMarkers_.size();
  for (size_t position = count - std::min(count, kWaits); position < count; ++position) {
    if (awaitedMarkers_[position]->comesAfter(point)) return true;
  }
  return false;
}

}  // namespace hipshot::channel
