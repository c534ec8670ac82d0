#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <vector>

#include "aql/signal.hpp"
#include "channel/host_wait.hpp"
#include "channel/launch_binding.hpp"
#include "channel/marker.hpp"
#include "channel/program.hpp"
#include "channel/pump.hpp"

namespace hipshot::work {
class Lowering;
}

namespace hipshot::channel {

class Channel;

// A place in a channel's work that the host can ask about, at any later time. It owns nothing. The
// null point has been reached.
struct Point {
  Channel* channel = nullptr;
  uint64_t ticket = 0;

  bool isReached() const;
  // The same by what the host has seen already, which takes no look at the GPU's signal.
  bool isKnownReached() const;
  void wait() const;

  bool operator==(const Point&) const = default;
};

// Work that runs in order on one hardware queue: a stream without HIP's rules.
//
// Progress:  one signal, the timeline, counts the packets that carry it. Each has a ticket, and
//            they complete in order, so the signal is never armed again.
// Backlog:   no call waits for the GPU. What cannot be published yet joins the backlog, with all
//            later work, and the pump drains it. Past kBacklogLimit, callers do wait.
// Deadlock:  a packet is published only after those that it waits for, so everything in a ring can
//            finish and a full ring always empties. Waits for the host stay in the backlog.
// Lifetime:  channels are reused but never destroyed, which is what keeps points valid.
// Threading: any thread may call it. None holds the locks of two channels.
class Channel {
 public:
  // In packets of eager work, and in batches and signals of launches.
  static constexpr size_t kBacklogLimit = size_t{1} << 20;
  // The most bytes that dispatchWithData() takes.
  static constexpr size_t kMaxInlineData = size_t{32} * 1024;

  explicit Channel(device::Device& device);

  device::Device& device() const { return device_; }

  // It starts or stops counting as a user of a hardware queue. Only an idle channel is opened,
  // on `queue` if that is not null. Both must be its device's.
  void open(device::QueuePool& pool, const device::Queue* queue);
  void close();
  const device::Queue& queue() const { return *queue_; }

  // With `settle`, the dispatch also does what settle() does, and its point is returned.
  Point dispatch(const work::Operation& operation, bool settle = false);
  // For a route that follows a release. It settles.
  Point dispatchAfterRelease(const work::Operation& operation);
  // A copy from pageable memory, which is read before the call returns.
  Point dispatchWithData(work::Copy copy, bool settle);
  // For a grid whose barrier is made of atomics. It settles.
  void dispatchCooperative(const work::Operation& operation);
  // `work` must be routed to the host.
  void callOnHost(Ref<const work::Work> work);
  Ref<Marker> record(aql::Scope release);
  void waitFor(const Ref<Marker>& marker);
  // Later work waits for all that `other` has been given so far, or up to `point`.
  void follow(Channel& other);
  void follow(Point point);
  // Whether later work is known to wait for `point`, through an event that is still pending.
  bool isBehind(Point point);
  // The program's home must be this channel's device.
  Point launch(const Program& program);
  // Waits for those of the launches so far, but not for what follows them.
  void finishPageableCopies();

  // A point that is reached when all work so far has finished and the host can see its results.
  Point settle();
  void synchronize();
  bool query();

  // Runs `cleanup`, which must not block, on the pump once `ticket` is reached.
  void afterReaching(uint64_t ticket, std::function<void()> cleanup);

  bool isKnownToHaveReached(uint64_t ticket) const {
    return ticket <= reached_.load(std::memory_order_acquire);
  }

  bool hasReached(uint64_t ticket) const {
    if (isKnownToHaveReached(ticket)) return true;
    const auto reached = static_cast<uint64_t>(INT64_MAX - timeline_.value());
    reached_.store(reached, std::memory_order_release);
    return ticket <= reached;
  }

  // The end of its latest launch that runs on other devices too.
  Point lastAbroad() { return {this, lastAbroad_}; }

  bool hasBacklog() const { return backlogWeight_.load(std::memory_order_acquire) != 0; }

  // Blocks the calling thread, which drains the backlog meanwhile.
  template <class Finished>
  void waitUntil(Finished finished, bool maySleep = false) {
    Backoff backoff(maySleep || (device_.flags & hipDeviceScheduleBlockingSync) != 0);
    while (!observe(finished())) {
      if (hasBacklog()) drain();
      backoff.pause();
    }
  }

 private:
  struct Deferred {
    std::function<Progress()> attempt;
    size_t weight;
  };

  struct KernargChunk {
    aql::KernargSlabs::Block block;
    uint64_t freeAt;  // ticket
  };

  struct AwaitedMarker {
    Ref<Marker> marker;
    uint64_t until;  // ticket
  };

  // Reached when all work so far has finished and the host can see its results.
  struct Tail {
    Point point;
    Ref<Marker> marker;

    bool isReached() const { return marker ? marker->isReached() : point.isReached(); }
  };

  enum class HostTask : uint8_t { None, Running, Finished };

  // Takes the lock for new work, once the backlog is below its limit.
  std::unique_lock<SpinLock> admit();
  Tail tail();
  Progress drain();
  Progress pumpOnce();

  // These need the lock.
  Point submit(const work::Lowering& lowering, std::byte* block, bool settle);
  std::byte* allocateKernargs(size_t bytes, size_t alignment);
  void publishWithTicket(aql::Packet packet);
  Point settleLocked();
  bool isIdle() const;
  bool mayWaitFor(const Marker& marker) const {
    return &marker.channel() == this || marker.isAwaitable();
  }
  bool isAheadOf(const Channel& other) const;
  Ref<Marker> markTail();
  Ref<Marker> recordLocked(aql::Scope release);
  void openTail();
  void oweSystemAcquire() { acquiredAtObservation_ = UINT64_MAX; }

  // In backlog.cpp; these need the lock too.
  void publish(const aql::Packet& packet);
  bool tryPublish(const aql::Packet& packet);
  void publishWake();
  void defer(std::function<Progress()> attempt, size_t weight = 1);
  // For an attempt that a packet wakes the pump for, which spares the caller a system call.
  void deferQuietly(std::function<Progress()> attempt, size_t weight = 1);
  void announce(const Ref<Marker>& marker);
  void askPump();
  Progress drainLocked();
  Progress attemptOnHost(const Ref<const work::Work>& work);

  // In launch.cpp; these need the lock too.
  const LaunchBinding& bind(const Program& program);
  void deferLaunch(const Program& program, const aql::Batch* from, const LaunchBinding& binding);
  template <class Cursor>
  Progress advance(Cursor& cursor, const Program::Pauses& pauses, const LaunchBinding& binding);
  template <class Cursor>
  Progress pass(Cursor& cursor, const Program::Pauses& pauses, const LaunchBinding& binding);

  device::Device& device_;
  const aql::Signal timeline_{INT64_MAX};      // counts down
  mutable std::atomic<uint64_t> reached_ = 0;  // may lag behind the timeline
  std::atomic<uint64_t> lastAbroad_ = 0;
  std::atomic<size_t> backlogWeight_ = 0;
  std::atomic<device::Queue*> queue_ = nullptr;

  SpinLock lock_;
  uint64_t issued_ = 0;  // the latest ticket
  // What stands behind all work with a system release: the latest ticket, a marker, or nothing.
  bool tailIsSettled_ = true;
  Ref<Marker> tailMarker_;
  // The next dispatch acquires at system scope unless this is still the current count.
  uint64_t acquiredAtObservation_ = UINT64_MAX;

  std::byte* kernargCursor_ = nullptr;
  std::byte* kernargEnd_ = nullptr;
  bool owesTicket_ = false;  // a full chunk is freed by the next ticket
  aql::KernargSlabs::Block kernargChunk_;
  std::deque<KernargChunk> fullKernargChunks_;
  std::list<KernargChunk> cooperativeKernargs_;  // one block for each grid, oldest first
  std::deque<AwaitedMarker> awaitedMarkers_;
  LaunchBinding plainBinding_;              // for programs that have no signals of their own
  std::list<LaunchBinding> busyBindings_;   // oldest first
  std::list<LaunchBinding> spareBindings_;  // latest first

  std::atomic<uint64_t> pageableCopiesLaunched_ = 0;
  std::atomic<uint64_t> pageableCopiesDone_ = 0;

  std::deque<Deferred> backlog_;
  HostTask hostTask_ = HostTask::None;  // of the backlog's first entry
  std::multimap<uint64_t, std::function<void()>> cleanups_;
  bool isPumped_ = false;
};

inline bool Point::isReached() const { return channel == nullptr || channel->hasReached(ticket); }

inline bool Point::isKnownReached() const {
  return channel == nullptr || channel->isKnownToHaveReached(ticket);
}

inline void Point::wait() const {
  if (channel != nullptr) channel->waitUntil([this] { return isReached(); });
}

// Deletes the object now, or unprompted once `lastUse` is reached. If it throws, the caller still
// owns the object.
template <class T>
void deleteAfter(Point lastUse, T* object) {
  if (lastUse.isReached()) {
    delete object;
  } else {
    lastUse.channel->afterReaching(lastUse.ticket, [object] { delete object; });
  }
}

}  // namespace hipshot::channel
