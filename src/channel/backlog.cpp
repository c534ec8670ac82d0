// A channel's backlog: work that waits on the host for room in a ring, for a host call, or for
// another backlog.

#include "channel/callback_threads.hpp"
#include "channel/channel.hpp"
#include "channel/host_work.hpp"

namespace hipshot::channel {
namespace {

// The channel whose host work this thread is running.
constinit thread_local const Channel* servedChannel = nullptr;

}  // namespace

bool Channel::tryPublish(const aql::Packet& packet) {
  device::Queue& queue = *queue_.load(std::memory_order_relaxed);
  const std::scoped_lock lock(queue.lock);
  if (!queue.ring.hasRoom(1)) return false;
  queue.ring.publish(packet);
  return true;
}

void Channel::publish(const aql::Packet& packet) {
  if (backlog_.empty() && tryPublish(packet)) [[likely]] {
    return;
  }
  defer([this, words = packet.words] {
    return tryPublish({words}) ? Progress::Done : Progress::Polling;
  });
}

void Channel::publishWake() {
  aql::Packet packet = aql::barrier();
  packet.setCompletion(pump::wakeSignal());
  publish(packet);
}

void Channel::defer(std::function<Progress()> attempt, size_t weight) {
  deferQuietly(std::move(attempt), weight);
  if (backlog_.size() == 1) pump::wake();
}

void Channel::deferQuietly(std::function<Progress()> attempt, size_t weight) {
  askPump();
  backlog_.push_back({std::move(attempt), weight});
  backlogWeight_.fetch_add(weight, std::memory_order_release);
}

// Marks a marker as published once its packet is, which was the last to be given to the channel. If
// that fails, the packet is taken back.
void Channel::announce(const Ref<Marker>& marker) {
  if (backlog_.empty()) return marker->markPublished();
  try {
    defer([marker] {
      marker->markPublished();
      return Progress::Done;
    });
  } catch (...) {
    backlogWeight_.fetch_sub(backlog_.back().weight, std::memory_order_release);
    backlog_.pop_back();
    throw;
  }
}

void Channel::afterReaching(uint64_t ticket, std::function<void()> cleanup) {
  const std::scoped_lock lock(lock_);
  askPump();
  publishWake();
  cleanups_.emplace(ticket, std::move(cleanup));
  pump::wake();
}

void Channel::askPump() {
  if (isPumped_) return;
  pump::add([this] { return pumpOnce(); });
  isPumped_ = true;
}

Progress Channel::pumpOnce() {
  decltype(cleanups_) due;
  Progress progress{};
  {
    const std::scoped_lock lock(lock_);
    progress = drainLocked();
    while (!cleanups_.empty() && hasReached(cleanups_.begin()->first)) {
      due.insert(due.end(), cleanups_.extract(cleanups_.begin()));
    }
    if (progress == Progress::Done && !cleanups_.empty()) progress = Progress::Sleeping;
    isPumped_ = progress != Progress::Done;
  }
  for (const auto& [ticket, cleanup] : due) cleanup();
  return progress;
}

Progress Channel::drain() {
  require(servedChannel != this, hipErrorIllegalState,
          "a host function cannot wait for its own stream, which is waiting for it");
  const std::scoped_lock lock(lock_);
  return drainLocked();
}

Progress Channel::drainLocked() {
  while (!backlog_.empty()) {
    const Progress progress = backlog_.front().attempt();
    if (progress != Progress::Done) return progress;
    backlogWeight_.fetch_sub(backlog_.front().weight, std::memory_order_release);
    backlog_.pop_front();
  }
  return Progress::Done;
}

// Starts the work, and is done once it has finished. Nothing behind it is published meanwhile.
Progress Channel::attemptOnHost(const Ref<const work::Work>& work) {
  if (hostTask_ == HostTask::Running) return Progress::Sleeping;
  if (std::exchange(hostTask_, HostTask::None) == HostTask::Finished) return Progress::Done;
  try {
    runOnCallbackThread([this, work] {
      servedChannel = this;
      try {
        observe(true);  // The program's code learns that earlier work has finished.
        runOnHost(work->operation(), *this);
      } catch (...) {
        const Error error = currentError();
        device_.recordFault(error.code(), error.what());
      }
      servedChannel = nullptr;
      const std::scoped_lock lock(lock_);
      hostTask_ = HostTask::Finished;
      if (drainLocked() == Progress::Polling) pump::wake();
    });
  } catch (const std::exception&) {
    return Progress::Polling;  // No thread can be had just now.
  }
  hostTask_ = HostTask::Running;
  return Progress::Sleeping;
}

}  // namespace hipshot::channel
