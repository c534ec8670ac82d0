// How the host waits for a channel, and what the pump does for it.

#include "base/callback_threads.hpp"
#include "channel/channel.hpp"
#include "channel/host_wait.hpp"

namespace hipshot::channel {

// The calling thread drains the backlog meanwhile, which is quicker than waking the pump, unless
// a tool would count that work to this call. If it `sleeps`, it does so on an `alarm`, a marker
// that interrupts.
template <class Finished>
void Channel::waitUntil(Finished finished, bool sleeps, Ref<Marker> alarm) {
  for (Backoff backoff; !observe(finished());) {
    if (hasBacklog()) {
      require(servedChannel != this, hipErrorIllegalState,
              "a host function cannot wait for its own stream, which is waiting for it");
      const std::scoped_lock lock(lock_);
      if (!isObservedBy(Observer::Tool)) backlog_.drain();
    }
    const bool isTimeToSleep = sleeps && backoff.hasLasted();
    if (isTimeToSleep && (!alarm || alarm->isReached())) alarm = setAlarm();
    if (isTimeToSleep && alarm) {
      alarm->signal().sleepWhile(1, backoff.nextSleep());
    } else {
      backoff.pause();
    }
  }
}

// Null if the channel is idle.
Ref<Marker> Channel::setAlarm() {
  const std::scoped_lock lock(lock_);
  if (isIdle()) return nullptr;
  if (!alarm_ || alarm_->isReached()) {
    backlog_.makeRoom();
    alarm_ = recordLocked(aql::Scope::System, Marker::Kind::Interrupt);
  }
  return alarm_;
}

void Channel::wait(const Completion& end, bool sleeps) {
  waitUntil([&] { return hasReached(end); }, sleeps || device().sleepsInWaits(),
            end.marker && end.marker->interrupts() ? end.marker : nullptr);
  restIfIdle();
}

void Channel::synchronize() {
  // One packet can both end the work and wake the thread.
  if (device().sleepsInWaits()) setAlarm();
  wait(completion());
}

void Channel::waitWhileFarAhead() {
  const auto hasRoom = [this] {
    const std::scoped_lock lock(lock_);
    reclaim();
    startDueCleanups();
    return !runAhead_.mustWait();
  };
  if (!hasRoom()) waitUntil(hasRoom, /*sleeps=*/true);
}

void Channel::finishPageableCopies() {
  const uint64_t launched = launcher_.pageableCopiesLaunched();
  waitUntil([&] { return launcher_.pageableCopiesDone() >= launched; }, device().sleepsInWaits());
}

void Channel::finishPublishing() {
  waitUntil([this] { return !hasBacklog(); }, device().sleepsInWaits());
}

void Channel::drainBriefly(bool (*isFree)()) noexcept {
  // About what it takes to wake the pump by an interrupt, and then another thread.
  constexpr std::chrono::microseconds kLimit{30};
  const auto deadline = std::chrono::steady_clock::now() + kLimit;
  while (isFree() && hasBacklog() && std::chrono::steady_clock::now() < deadline) {
    sched_yield();
    if (const std::unique_lock lock(lock_, std::try_to_lock); lock) backlog_.drain();
  }
}

Point Channel::settle() {
  const std::scoped_lock lock(lock_);
  backlog_.makeRoom();
  settleLocked();
  return {Ref<Timeline>(this), lastTicket()};
}

Channel::Completion Channel::completion() {
  const std::scoped_lock lock(lock_);
  if (tail_ == Tail::Unsettled) {
    backlog_.makeRoom();
    settleLocked();
  }
  return {lastTicket(), tailMarker_};
}

bool Channel::query() {
  // Kernels carry no signal, so it takes a new packet to learn that they have finished. A GPU that
  // has taken all earlier ones may be idle, and then answers within this time.
  constexpr std::chrono::microseconds kPacketTime{5};
  const auto hasEmptyRing = [this] {
    device::Queue& queue = lanes_.ownQueue();
    const std::scoped_lock ofQueue(queue.lock);
    return queue.ring.isEmpty();
  };
  std::unique_lock lock(lock_);
  const bool asksNow = tail_ == Tail::Unsettled && backlog_.isEmpty() && hasEmptyRing();
  lock.unlock();
  const Completion end = completion();
  if (asksNow) {
    const auto deadline = std::chrono::steady_clock::now() + kPacketTime;
    while (!hasReached(end) && std::chrono::steady_clock::now() < deadline) _mm_pause();
  }
  if (!observe(hasReached(end))) return false;
  restIfIdle();
  return true;
}

void Channel::afterReaching(Ticket ticket, std::function<void()> cleanup, size_t bytes) {
  constexpr size_t kOwnBytes = 128;
  const std::scoped_lock lock(lock_);
  backlog_.makeRoom();
  cleanups_.emplace(ticket, Cleanup{std::move(cleanup), bytes + kOwnBytes});
  runAhead_.charge(bytes + kOwnBytes);
  if (hasReached(ticket)) {
    backlog_.expectWakeUp();
    pump::wake();
  } else {
    backlog_.publishWakeUp();
  }
}

// Cleanups may take any lock, also when they are destroyed, so they move to another thread.
void Channel::startDueCleanups() noexcept {
  while (!cleanups_.empty() && hasReached(cleanups_.begin()->first)) {
    Cleanup& due = cleanups_.begin()->second;
    try {
      runOnCallbackThread(std::move(due.run));
    } catch (const std::exception&) {
      return;  // The pump's timer tries again.
    }
    runAhead_.refund(due.bytes);
    cleanups_.erase(cleanups_.begin());
  }
}

Progress Channel::attempt() noexcept {
  const std::scoped_lock lock(lock_);
  const Progress progress = backlog_.drain();
  startDueCleanups();
  return progress == Progress::Done && !cleanups_.empty() ? Progress::Stalled : progress;
}

}  // namespace hipshot::channel
