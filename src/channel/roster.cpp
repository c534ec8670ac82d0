// A channel's life: it opens, claims queues for its work, rests when that is done, and closes.

#include "base/poller.hpp"
#include "channel/channel.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::channel {
namespace {

// What closed channels had in flight when they closed, until they rest.
constinit std::atomic<size_t> abandonedInProcess = 0;
// The most that one of them counts for, and the least that all are allowed.
constexpr size_t kAbandonedShare = size_t{2} << 20;

}  // namespace

// The channels of one device that may have work in flight, or something to give back. Whatever
// concerns all of a device's streams walks this, so idle and destroyed streams cost it nothing.
//
// Threading: its lock comes after a channel's, so under it a channel's lock is only tried.
class Channel::Roster {
 public:
  explicit Roster(device::Device& /*device*/) {}
  static Roster& of(device::Device& device) { return device::stateOf<Roster>(device); }

  // The channel's lock must be held for these two, and for remove() a reference too.
  void add(Channel& channel) noexcept {
    if (std::exchange(channel.isListed_, true)) return;
    channel.retain();
    const std::scoped_lock lock(lock_);
    listed_.insert(channel);
  }

  void remove(Channel& channel) noexcept {
    if (!channel.isListed_) return;
    const std::scoped_lock lock(lock_);
    removeLocked(channel);
  }

  std::vector<Ref<Channel>> select(const std::function<bool(const Channel&)>& isWanted) {
    std::vector<Ref<Channel>> selected;
    std::unique_lock lock(lock_);
    for (Channel* next = listed_.first(); next != nullptr;) {
      Channel& channel = *std::exchange(next, next->onRoster_.next);
      if (!dropIfResting(channel) && isWanted(channel)) selected.emplace_back(&channel);
    }
    const bool isCrowded = listed_.size() > kFewChannels;
    lock.unlock();
    if (isCrowded) restOldest(nullptr);
    return selected;
  }

  // Looks for idle channels that nobody has waited for, until their queues give `isEnough`.
  template <class IsEnough>
  void restSome(const Channel& caller, IsEnough isEnough) noexcept {
    for (size_t tries = 0; tries < kFewChannels && !isEnough(); ++tries) {
      if (restOldest(&caller) <= tries) return;
    }
  }

  void startTidying() noexcept {
    const std::scoped_lock lock(lock_);
    hasNewRequest_ = true;
    if (!isTidying_) isTidying_ = tidyUntil([this] { return tidyAll(); });
  }

  std::atomic<bool> hasHadChannel = false;

 private:
  static constexpr size_t kFewChannels = 8;

  void removeLocked(Channel& channel) noexcept {
    listed_.remove(channel);
    channel.isListed_ = false;
    channel.release();
  }

  // Resting channels stay on the list until someone comes by, since most soon get more work. One
  // that rests here is open, so its lease keeps it alive.
  bool dropIfResting(Channel& channel) noexcept {
    if (!channel.isResting_.load(std::memory_order_relaxed)) return false;
    const std::unique_lock lock(channel.lock_, std::try_to_lock);
    if (!lock || !channel.isResting_ || channel.needsTidying_ || channel.isClosed_) return false;
    removeLocked(channel);
    return true;
  }

  // Returns how many were listed.
  size_t restOldest(const Channel* except) noexcept {
    std::unique_lock lock(lock_);
    const size_t count = listed_.size();
    const Ref<Channel> oldest(listed_.first());
    if (!oldest) return 0;
    listed_.remove(*oldest);
    listed_.insert(*oldest);
    lock.unlock();
    if (oldest.get() == except) return count;
    const std::unique_lock channelLock(oldest->lock_, std::try_to_lock);
    if (channelLock && oldest->tryRest() && !oldest->needsTidying_) remove(*oldest);
    return count;
  }

  bool tidyAll() noexcept {
    std::unique_lock lock(lock_);
    hasNewRequest_ = false;
    lock.unlock();
    bool isTidy = true;
    try {
      for (const Ref<Channel>& channel : select([](const Channel&) { return true; })) {
        isTidy &= channel->tidy();
      }
    } catch (const std::bad_alloc&) {
      return false;
    }
    lock.lock();
    isTidying_ = !isTidy || hasNewRequest_;
    return !isTidying_;
  }

  FastMutex lock_;
  IntrusiveList<Channel, &Channel::onRoster_> listed_;  // It holds a reference to each.
  bool isTidying_ = false;
  bool hasNewRequest_ = false;
};

template <class Source>
Channel::Channel(device::Device& device, Source&& queues)
    : Timeline(device), lanes_(std::forward<Source>(queues)) {
  pump::start();
  std::atomic<bool>& hasHadChannel = Roster::of(device).hasHadChannel;
  if (!hasHadChannel) hasHadChannel = true;
}

Channel::Lease Channel::open(device::QueuePool& pool) {
  return Lease(new Channel(pool.device(), pool));
}

Channel::Lease Channel::open(std::unique_ptr<device::QueuePool> pool) {
  device::Device& device = pool->device();
  return Lease(new Channel(device, std::move(pool)));
}

// The client cannot rest or move while its step is in its backlog.
Channel::Lease Channel::openFor(Channel& client, device::Device& device) {
  Lease helper = &client.device() != &device ? open(device::QueuePool::of(device))
                                             : Lease(new Channel(device, client.lanes_.ownQueue()));
  helper->streamNumber = client.streamNumber;
  return helper;
}

void Channel::Close::operator()(Channel* channel) const noexcept {
  constexpr size_t kOwnBytes = 8192;  // the channel, its first chunk and its signal
  const auto lease = Ref<Channel>::adopt(channel);
  const std::scoped_lock lock(channel->lock_);
  channel->isClosed_ = true;
  if (channel->tryRest()) return;
  // Anything more has passed the limit on running ahead already, or is one large launch.
  channel->abandonedBytes_ = std::min(channel->runAhead_.bytes() + kOwnBytes, kAbandonedShare);
  abandonedInProcess += channel->abandonedBytes_;
  channel->askForTidying();
  channel->endWork();
}

// Sees to it that the host can learn when the work so far has finished.
void Channel::endWork() noexcept {
  try {
    backlog_.makeRoom();
    if (tail_ == Tail::Unsettled) settleLocked();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): tidy() tries again.
  }
}

bool Channel::areTooManyAbandoned() {
  return abandonedInProcess > std::max(RunAhead::Budget::ofProcess().limit / 2, kAbandonedShare);
}

Channel::Pin::Pin(Channel& channel, const Commands* commands) : channel_(channel) {
  const Submission submission(channel);
  if (commands != nullptr) channel.claimSideLanes(*commands);
  ++channel.pins_;
}

Channel::Pin::~Pin() {
  const std::scoped_lock lock(channel_.lock_);
  --channel_.pins_;
}

// A channel that shares its queue moves to another if it is idle.
void Channel::claimOwnQueue() {
  if (lanes_.hasOwnQueue() && !tryRest()) return;
  Roster& roster = Roster::of(device());
  if (!lanes_.tryReclaimOwnQueue()) {
    roster.restSome(*this, [this] { return lanes_.hasFreeQueueFor(lanes_.ownLane()); });
    lanes_.claimOwnQueue();
    oweSystemAcquire();
  }
  isResting_.store(false, std::memory_order_relaxed);
  roster.add(*this);
}

void Channel::claimSideLanes(const Commands& commands) {
  if (!commands.otherDevices.isEmpty()) lastUseOfDevice_.resize(device::all().size());
  for (const aql::Lane lane : commands.sideLanes) {
    if (lanes_.has(lane)) continue;
    Roster::of(device::at(lane.device)).restSome(*this, [&] {
      return lanes_.hasFreeQueueFor(lane);
    });
    lanes_.claim(lane);
  }
}

void Channel::restIfIdle() {
  const std::scoped_lock lock(lock_);
  tryRest();
}

// Returns whether it rests now. The caller must hold a reference.
bool Channel::tryRest() noexcept {
  if (!isResting_.load(std::memory_order_relaxed) || lanes_.isBorrowed()) {
    if (hasReached(heldUntil_)) lanes_.endExclusive();
    if (pins_ != 0 || !backlog_.isEmpty() || !isIdle()) return false;
    // Those who would have followed its work will now find none, and so must acquire by themselves.
    hostObservations.fetch_add(1, std::memory_order_relaxed);
    setTail(Tail::LastTicket);
    alarm_ = nullptr;
    reclaim();
    kept_.reclaimAll();
    lanes_.release();
    isResting_.store(true, std::memory_order_relaxed);
  }
  if (isClosed_) {
    for (KernargArena* arena : {&arguments_, &cooperativeArguments_, &uploads_}) arena->release();
    launcher_.releaseSpares();
    lanes_.close();
    abandonedInProcess -= std::exchange(abandonedBytes_, 0);
    shrink();
    Roster::of(device()).remove(*this);
  }
  return true;
}

// Frees what finished work has kept alive.
void Channel::reclaim() noexcept {
  if (runAhead_.bytes() == 0) return;
  for (KernargArena* arena : {&arguments_, &cooperativeArguments_, &uploads_}) arena->reclaim();
  launcher_.reclaim();
  reclaimMarkers();
  awaitedMarkers_.reclaim(*this);
  kept_.reclaim(*this);
}

void Channel::reclaimMarkers() noexcept {
  while (!pendingMarkers_.empty() && pendingMarkers_.front().marker->isReached()) {
    runAhead_.refund(pendingMarkers_.pop().bytes);
  }
}

void Channel::askForTidying() noexcept {
  needsTidying_ = true;
  Roster::of(device()).add(*this);
  Roster::of(device()).startTidying();
}

// Gives back what running ahead has taken, with no call from the program. Returns whether all has
// been.
bool Channel::tidy() noexcept {
  const std::scoped_lock lock(lock_);
  if (!needsTidying_) return true;
  if (isClosed_) endWork();
  if (tryRest() && isClosed_) return true;
  reclaim();
  shrink();
  const bool hasNoSpares = launcher_.trim();
  needsTidying_ = isClosed_ || !hasNoSpares || runAhead_.bytes() > kWorthTidying || hasBacklog();
  return !needsTidying_;
}

void Channel::shrink() noexcept {
  for (KernargArena* arena : {&arguments_, &cooperativeArguments_, &uploads_}) arena->shrink();
  backlog_.shrink();
  pendingMarkers_.shrink();
  awaitedMarkers_.shrink();
  kept_.shrink();
}

std::vector<Ref<Channel>> Channel::busyOn(device::Device& device,
                                          const std::function<bool(const Channel&)>& isWanted) {
  return Roster::of(device).select(isWanted);
}

bool Channel::anyOpenedOn(device::Device& device) { return Roster::of(device).hasHadChannel; }

void Channel::synchronize(std::span<const Ref<Channel>> channels) {
  // All are asked before any is waited for, so that the round trips overlap.
  if (channels.size() > 1) {
    for (const Ref<Channel>& channel : channels) channel->completion();
  }
  for (const Ref<Channel>& channel : channels) channel->synchronize();
}

void Channel::synchronizeAll(device::Device& device) {
  const auto any = [](const Channel&) { return true; };
  synchronize(busyOn(device, any));
  for (device::Device* other : device::all()) {
    if (other == &device) continue;
    for (const Ref<Channel>& channel : busyOn(*other, any)) {
      std::unique_lock lock(channel->lock_);
      const std::vector<Ticket>& lastUses = channel->lastUseOfDevice_;
      const Ticket lastUse = lastUses.empty() ? 0 : lastUses[device.ordinal];
      lock.unlock();
      if (!channel->hasReached(lastUse)) channel->waitUntilReached(lastUse);
    }
  }
  observe(true);
}

}  // namespace hipshot::channel
