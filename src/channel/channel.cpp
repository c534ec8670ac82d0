// Giving a channel work.

#include "channel/channel.hpp"

#include "channel/detour.hpp"
#include "channel/host_wait.hpp"
#include "work/lowering.hpp"

namespace hipshot::channel {

using aql::Scope;
using work::Route;

// An eager operation that is routed to the host.
class Channel::HostCall final : public Backlog::Step {
 public:
  HostCall(Channel& channel, HostStep step) : channel_(channel), step_(std::move(step)) {}

  Progress attempt() noexcept override {
    const trace::CauseScope scope(cause_);
    const bool isDone = channel_.hasReached(earlierWork) && channel_.host_.attempt(step_, 0);
    return isDone ? Progress::Done : Progress::Stalled;
  }

  Ticket earlierWork = 0;

 private:
  Channel& channel_;
  const HostStep step_;
  const PendingHostStep pending_;
  const trace::Cause cause_ = trace::currentCause();
};

Channel::Completion Channel::submit(const work::Operation& operation, Route route, bool awaited) {
  if (route.kind != Route::Kind::Dispatch) [[unlikely]] {
    return detour(operation, route, {});
  }
  const work::Lowering lowering(operation);
  const Submission submission(*this);
  if (route.followsRelease && tail_ == Tail::Unsettled) [[unlikely]] {
    backlog_.publish(aql::barrier({.release = Scope::System}));
  }
  // A transfer across a link pays for a system fence anyway. With a ticket as well, the next one
  // needs no barrier, and the stream can be seen to be idle.
  return dispatch(operation, lowering, awaited || lowering.crossesLink());
}

Channel::Completion Channel::dispatch(const work::Operation& operation,
                                      const work::Lowering& lowering, bool settles) {
  if (tail_ == Tail::Detour) [[unlikely]] {
    joinDetour();
  }
  std::unique_ptr<TracedOperation> traced =
      trace::isWorkWanted() ? prepareTracing(operation) : nullptr;
  std::byte* block = arguments_.allocate(lowering.blockBytes());
  lowering.writeArguments(block, &lanes_.ownQueue());
  device().flushEagerKernargs();

  aql::Packet packet = lowering.packet(block);
  const bool hasNewChunk = arguments_.takeNewChunk();
  if (takeOwedAcquire() || hasNewChunk) packet.widen({.acquire = Scope::System});
  if (settles) packet.widen({.release = Scope::System});
  const bool needsTicket = settles || (hasNewChunk && arguments_.hasFullChunks());
  if (traced) [[unlikely]] {
    publishTraced(packet, std::move(traced));
    if (needsTicket) publishWithTicket(aql::barrier());
  } else if (needsTicket) {
    publishWithTicket(packet);
  } else {
    backlog_.publish(packet);
  }
  setTail(settles ? Tail::LastTicket : Tail::Unsettled);
  return {lastTicket()};
}

// Only a signal of its own gives a packet timestamps.
std::unique_ptr<TracedOperation> Channel::prepareTracing(const work::Operation& operation) {
  makeRoomForMarker();
  return std::make_unique<TracedOperation>(operation, lanes_.ownQueue(), makeRef<Marker>(*this),
                                           /*mayTakeEngine=*/false);
}

void Channel::publishTraced(aql::Packet& packet, std::unique_ptr<TracedOperation> traced) noexcept {
  const Ref<Marker>& end = traced->end();
  packet.setCompletion(end->signal().handle());
  backlog_.publish(packet);
  addPending({.marker = end, .bytes = end->runAheadBytes()});
  collector::add(this, std::move(traced));
}

Channel::Completion Channel::detour(const work::Operation& operation, Route route,
                                    StagingBuffer source) {
  const bool isGrid = route.kind == Route::Kind::CooperativeDispatch;
  const work::Lowering lowering(operation);
  const Submission submission(*this);
  device::Queue& queue =
      isGrid ? device::QueuePool::cooperativeQueueOf(device()) : lanes_.ownQueue();
  KernargArena& arena = isGrid ? cooperativeArguments_ : arguments_;
  std::byte* block = arena.allocate(lowering.blockBytes());
  lowering.writeArguments(block, &queue);
  isGrid ? device().flushGraphKernargs() : device().flushEagerKernargs();
  if (arena.takeNewChunk()) {
    oweSystemAcquire();
    if (arena.hasFullChunks()) settleLocked(/*needsNewTicket=*/true);
  }

  const Ref<Marker> start = isIdle() ? nullptr : markTail();
  makeRoomForMarker();
  const auto end = makeRef<Marker>(*this);
  const auto step = makeRef<Detour>(backlog_, queue, start, end);
  if (lowering.armsGridBarrier()) step->add(lowering.armingPacket(block));
  aql::Packet packet = lowering.packet(block);
  packet.widen({Scope::System, Scope::System});
  step->add(packet);
  if (!isGrid) step->preferEngine(std::get<work::Copy>(operation));
  const size_t bytes = end->runAheadBytes() + source.bytes();
  step->keep(std::move(source));
  if (trace::isWorkWanted()) [[unlikely]] {
    collector::add(this, std::make_unique<TracedOperation>(operation, queue, end, !isGrid));
  }

  if (!hasReached(heldUntil_)) backlog_.expectWakeUp();
  addPending({end, start, step, bytes});
  backlog_.run(step, 0);
  setTail(Tail::Detour, end);
  oweSystemAcquire();
  return {.marker = end};
}

Channel::Completion Channel::upload(const work::Copy& copy) {
  const auto stageAt = [&copy](std::byte* address) -> work::Operation {
    work::Copy staged = copy;
    staged.from = work::Region::packed(address, copy.extent, work::Reach::Mapped);
    work::copyOnCpu(staged.from, copy.from, copy.extent);
    return staged;
  };
  if (copy.extent.bytes() <= kMostInlineBytes) {
    work::loadOwnKernels(device());  // so that it is not done under the lock
    const Submission submission(*this);
    const work::Operation staged = stageAt(uploads_.allocate(copy.extent.bytes()));
    return dispatch(staged, work::Lowering(staged), true);
  }

  StagingBuffer source(device(), copy.extent.bytes());
  const work::Operation staged = stageAt(source.address());
  const Route route = work::routeOf(staged);
  if (route.kind != Route::Kind::Dispatch) return detour(staged, route, std::move(source));
  const size_t bytes = source.bytes();
  auto kept = std::make_shared<StagingBuffer>(std::move(source));
  const work::Lowering lowering(staged);
  const Submission submission(*this);
  kept_.reclaim(*this);
  kept_.makeRoomFor(1);
  const Completion end = dispatch(staged, lowering, true);
  kept_.retire(std::move(kept), end.ticket, bytes);
  return end;
}

bool Channel::tryWaitOnGpu(const work::Operation& words) {
  const work::Lowering lowering(words);
  const Submission submission(*this);
  if (!lanes_.tryMakeExclusive()) return false;
  // Others may see its writes, and must then see all that came before.
  if (lowering.writesWords() && tail_ == Tail::Unsettled) {
    backlog_.publish(aql::barrier({.release = Scope::System}));
  }
  heldUntil_ = dispatch(words, lowering, true).ticket;
  oweSystemAcquire();
  return true;
}

void Channel::runOnHost(HostStep step) {
  const auto call = makeRef<HostCall>(*this, std::move(step));
  const Submission submission(*this);
  settleLocked();
  call->earlierWork = lastTicket();
  // The GPU wakes the pump even if it is idle, which spares the caller a system call.
  backlog_.publishWakeUp();
  backlog_.defer(call, sizeof(HostCall) + sizeof(work::Work));
  oweSystemAcquire();
  // A ticket follows now, while it costs the caller nothing, so that a query needs no packet.
  settleLocked(/*needsNewTicket=*/true);
}

void Channel::finishHostStep(uint8_t lane) noexcept {
  const std::scoped_lock lock(lock_);
  host_.finish(lane);
  backlog_.drain();
}

Ref<Marker> Channel::record(Scope release, Marker::Kind kind) {
  const Submission submission(*this);
  return recordLocked(release, kind);
}

Ref<Marker> Channel::recordLocked(Scope release, Marker::Kind kind) {
  makeRoomForMarker();
  auto marker = makeRef<Marker>(*this, kind, heldUntil_);
  Ref<Marker> awaited = tail_ == Tail::Detour ? tailMarker_ : nullptr;
  backlog_.publishRecord(
      aql::barrier({.release = release}, awaited ? awaited->signal().handle() : hsa_signal_t{},
                   marker->signal().handle()),
      marker);
  if (!hasReached(heldUntil_)) backlog_.publishWakeUp();  // Others can wait for it only after that.
  addPending({.marker = marker, .awaited = std::move(awaited), .bytes = marker->runAheadBytes()});
  const bool isReleased = release == Scope::System || tail_ != Tail::Unsettled;
  isReleased ? setTail(Tail::Marker, marker) : setTail(Tail::Unsettled);
  return marker;
}

void Channel::makeRoomForMarker() {
  reclaimMarkers();
  pendingMarkers_.makeRoomFor(1);
}

void Channel::addPending(PendingMarker pending) noexcept {
  runAhead_.charge(pending.bytes);
  pendingMarkers_.push(std::move(pending));
}

Ticket Channel::launch(const Commands& commands, const LaunchRequest& request) {
  const Submission submission(*this);
  if (!commands.isPlain()) claimSideLanes(commands);
  if (tail_ == Tail::Detour) [[unlikely]] {
    joinDetour();
  }
  const uint64_t observation = hostObservations.load(std::memory_order_relaxed);
  launcher_.launch(commands, request,
                   request.hasNewArguments || observation != acquiredAtObservation_, heldUntil_);
  acquiredAtObservation_ = observation;
  setTail(Tail::LastTicket);
  for (const device::Device& other : commands.otherDevices) {
    lastUseOfDevice_[other.ordinal] = nextTicket();
  }
  return issueTicket();
}

void Channel::keepThroughNextLaunch(std::shared_ptr<void> object, size_t bytes) {
  const Submission submission(*this);
  kept_.reclaim(*this);
  kept_.makeRoomFor(1);
  kept_.retire(std::move(object), nextTicket(), bytes);
}

bool Channel::takeOwedAcquire() {
  const uint64_t observation = hostObservations.load(std::memory_order_relaxed);
  return std::exchange(acquiredAtObservation_, observation) != observation;
}

void Channel::publishWithTicket(aql::Packet packet) noexcept {
  packet.setCompletion(signal());
  backlog_.publish(packet);
  issueTicket();
}

// Puts the channel's own queue behind the detour that is its tail.
void Channel::joinDetour() {
  const Ref<Marker> end = tailMarker_;
  followLocked(end);
  setTail(Tail::LastTicket);
}

void Channel::settleLocked(bool needsNewTicket) {
  if (tail_ == Tail::Detour) {
    const Ticket before = lastTicket();
    joinDetour();
    if (lastTicket() != before) return;
  } else if (tail_ == Tail::LastTicket && !needsNewTicket) {
    return;
  }
  publishWithTicket(aql::barrier({.release = Scope::System}));
  setTail(Tail::LastTicket);
}

}  // namespace hipshot::channel
