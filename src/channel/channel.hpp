#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "channel/backlog.hpp"
#include "channel/kernarg_arena.hpp"
#include "channel/launcher.hpp"
#include "channel/staging_buffer.hpp"

namespace hipshot::work {
class Lowering;
}

namespace hipshot::channel {

// Work that runs in order on one GPU: a stream without HIP's rules. It puts its parts together.
//
//   Timeline      how far the GPU has come          Backlog       the way into the rings
//   Lanes         the queues that it has claimed    Launcher      graphs
//   KernargArena  the arguments of eager work       RunAhead      what unfinished work keeps alive
//
// Waiting:   giving it work never waits. The caller calls waitForRoom() first, with no lock held.
// Resting:   once it is seen to be idle it gives up its queues, and its next work claims them anew.
// Lifetime:  its lease closes it. Work in flight runs on, and points keep an empty shell alive.
// Threading: any thread may call it. None waits for the lock of one while it holds another's.
class Channel final : public Timeline, public pump::Job {
 public:
  struct Close {
    void operator()(Channel* channel) const noexcept;
  };
  using Lease = std::unique_ptr<Channel, Close>;

  // The end of some of its work, whose results the host can then see.
  struct Completion {
    Ticket ticket = 0;
    Ref<Marker> marker;  // stands in place of the ticket, if not null
  };

  // What the legacy null stream needs to know of it, which may outlast its stream.
  struct Legacy {
    std::atomic<bool> isBlocking = false;
    std::atomic<uint64_t> followedByNullAt = 0;  // its workCount() when the null stream last did
    std::atomic<uint64_t> followedNullAt = 0;    // the null stream's when it last did
  };

  // Keeps the channel on its queues, for a caller that has to know them before a launch.
  class Pin {
   public:
    // With `commands`, it also claims their side lanes.
    explicit Pin(Channel& channel, const Commands* commands = nullptr);
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin();

    const device::Queue& ownQueue() const { return channel_.lanes_.ownQueue(); }
    const device::Queue& queueOf(aql::Lane lane) const { return channel_.lanes_[lane]; }

   private:
    Channel& channel_;
  };

  // The work that this thread gives the channel meanwhile is published by this thread, before the
  // turn ends. Both ends of the turn may wait, so no lock may be held.
  class CallersTurn {
   public:
    explicit CallersTurn(Channel& channel) noexcept;
    CallersTurn(const CallersTurn&) = delete;
    CallersTurn& operator=(const CallersTurn&) = delete;
    ~CallersTurn();

   private:
    template <class IsDone>
    bool waitUntil(IsDone isDone) noexcept;

    Channel& channel_;
    const bool isTaken_;
  };

  // The most bytes that an upload takes among the arguments, in place of a staging buffer.
  static constexpr size_t kMostInlineBytes = size_t{16} * 1024;

  static Lease open(device::QueuePool& pool);
  static Lease open(std::unique_ptr<device::QueuePool> pool);
  // For the work of one of `client`'s host steps. On its device, that shares its queue, where no
  // third stream's work can be in the way.
  static Lease openFor(Channel& client, device::Device& device);

  static Channel& of(Timeline& timeline) { return static_cast<Channel&>(timeline); }

  // Giving it work (channel.cpp).

  // For a route that dispatches. If it is `awaited`, the result is its completion.
  Completion submit(const work::Operation& operation, work::Route route, bool awaited = false);
  // For a copy of up to StagingBuffer::kMostBytes from pageable memory, which is read now.
  Completion upload(const work::Copy& copy);
  // Waits for words in a kernel, which takes a queue that nobody else may use. Returns false,
  // having done nothing, if there is none.
  bool tryWaitOnGpu(const work::Operation& words);
  void runOnHost(HostStep step);
  void finishHostStep(uint8_t lane) noexcept;
  Ref<Marker> record(aql::Scope release, Marker::Kind kind);
  // The graph's home must be this channel's device. Returns the ticket of its end.
  Ticket launch(const Commands& commands, const LaunchRequest& request);
  // Keeps an object, which holds about `bytes`, until the next ticket is reached. That is a
  // launch's if one follows at once. The destructor runs under the channel's lock.
  void keepThroughNextLaunch(std::shared_ptr<void> object, size_t bytes);

  // Ordering it after other channels (ordering.cpp).

  void follow(const Ref<Marker>& marker);
  void follow(const Point& point);
  // Later work waits for all that `other` has been given so far.
  void follow(Channel& other);
  // Whether later work is known to wait for `point`, through an event that is still pending.
  bool isBehind(const Point& point);

  // Waiting for it (waiting.cpp).

  // Waits while the process is at its limit on running ahead, if this channel is far ahead itself.
  void waitForRoom() {
    if (runAhead_.mustWait()) [[unlikely]] {
      waitWhileFarAhead();
    }
  }
  // Each is reached when all work so far has finished and the host can see its results.
  Point settle();
  Completion completion();
  bool hasReached(const Completion& end) const {
    return end.marker ? end.marker->isReached() : hasReached(end.ticket);
  }
  using Timeline::hasReached;
  // If it `sleeps`, it does so whatever the device's flags say.
  void wait(const Completion& end, bool sleeps = false);
  void synchronize();
  bool query();
  // Waits for those of the launches so far, but not for what follows them.
  void finishPageableCopies();
  // Waits until its backlog is empty.
  void finishPublishing();
  // Does the pump's work for some microseconds at most, while there is any and it `isFree`.
  void drainBriefly(bool (*isFree)()) noexcept;
  void waitUntilReached(Ticket ticket) override { wait({ticket}); }
  void afterReaching(Ticket ticket, std::function<void()> cleanup, size_t bytes) override;

  // The channels that have work in flight, and giving back what it took (roster.cpp).

  static void synchronize(std::span<const Ref<Channel>> channels);
  // Waits for all work given to the device so far, also through other devices' graphs.
  static void synchronizeAll(device::Device& device);
  // Those that may be busy, and for which `isWanted` holds. It must take no lock.
  static std::vector<Ref<Channel>> busyOn(device::Device& device,
                                          const std::function<bool(const Channel&)>& isWanted);
  // Whether the device has ever had one.
  static bool anyOpenedOn(device::Device& device);
  // Whether closed channels have so much in flight that the next should finish before it closes.
  static bool areTooManyAbandoned();

  // Rises with each piece of work that it is given.
  uint64_t workCount() const { return workCount_.load(std::memory_order_acquire); }
  bool hasBacklog() const { return !backlog_.isEmpty(); }

  Legacy legacy;

 private:
  class Roster;
  class HostCall;
  class PointWait;

  // Holds the lock for one piece of work, with a queue claimed and room in the backlog. An idle
  // channel may rest and move to another queue as it begins.
  class Submission {
   public:
    explicit Submission(Channel& channel);
    Submission(const Submission&) = delete;
    Submission& operator=(const Submission&) = delete;
    ~Submission();

   private:
    Channel& channel_;
    const std::scoped_lock<FastMutex> lock_;
  };

  // What stands behind all work so far, which has then been released at system scope.
  enum class Tail : uint8_t {
    Unsettled,  // nothing yet, so the host cannot learn when that work has finished
    LastTicket,
    Marker,  // tailMarker_
    Detour,  // the same, but it ends a detour that the channel's own queue has not waited for
  };

  // A marker that has not been seen to be reached, with what its packet or detour needs.
  struct PendingMarker {
    Ref<Marker> marker;
    Ref<Marker> awaited;
    Ref<Backlog::Step> detour;
    size_t bytes = 0;
  };

  struct Cleanup {
    std::function<void()> run;
    size_t bytes;
  };

  // With less than this in flight, what it keeps afterwards is not worth a thread's visit.
  static constexpr size_t kWorthTidying = size_t{256} * 1024;

  template <class Source>
  Channel(device::Device& device, Source&& queues);

  // Those that follow need the lock, unless they take it.
  Completion dispatch(const work::Operation& operation, const work::Lowering& lowering,
                      bool settles);
  void publishTraced(aql::Packet& packet, std::unique_ptr<TracedOperation> traced) noexcept;
  std::unique_ptr<TracedOperation> prepareTracing(const work::Operation& operation);
  Completion detour(const work::Operation& operation, work::Route route, StagingBuffer source);
  void publishWithTicket(aql::Packet packet) noexcept;
  Ref<Marker> recordLocked(aql::Scope release, Marker::Kind kind);
  void makeRoomForMarker();
  void addPending(PendingMarker pending) noexcept;
  void joinDetour();
  void settleLocked(bool needsNewTicket = false);
  void setTail(Tail tail, Ref<Marker> marker = nullptr) noexcept {
    tail_ = tail;
    if (tailMarker_ || marker) tailMarker_ = std::move(marker);
  }
  bool isIdle() const {
    return tailMarker_ ? tailMarker_->isReached()
                       : tail_ == Tail::LastTicket && hasReached(lastTicket());
  }
  bool takeOwedAcquire();
  void oweSystemAcquire() { acquiredAtObservation_ = UINT64_MAX; }

  Ref<Marker> markTail();
  void followLocked(const Ref<Marker>& marker);
  void followFinishedWork();
  void followUpTo(Channel& other, const Point* point);

  template <class Finished>
  void waitUntil(Finished finished, bool sleeps, Ref<Marker> alarm = nullptr);
  void waitWhileFarAhead();
  Ref<Marker> setAlarm();
  Progress attempt() noexcept override;
  void retainForPump() noexcept override { retain(); }
  void releaseForPump() noexcept override { release(); }
  void startDueCleanups() noexcept;

  void claimOwnQueue();
  void claimSideLanes(const Commands& commands);
  void reclaim() noexcept;
  void reclaimMarkers() noexcept;
  void endWork() noexcept;
  void restIfIdle();
  bool tryRest() noexcept;
  void shrink() noexcept;
  void askForTidying() noexcept;
  bool tidy() noexcept;

  // What every launch touches comes first.
  FastMutex lock_;
  Tail tail_ = Tail::LastTicket;
  bool needsTidying_ = false;
  bool isClosed_ = false;
  bool isListed_ = false;  // on the roster
  bool hasOutlastedCaller_ = false;
  std::atomic<bool> isResting_ = true;
  uint32_t pins_ = 0;
  Ref<Marker> tailMarker_;
  std::atomic<uint64_t> workCount_ = 0;
  // The next work acquires at system scope unless this is still the current count.
  uint64_t acquiredAtObservation_ = UINT64_MAX;
  Ticket heldUntil_ = 0;  // its latest value wait on the GPU
  RunAhead runAhead_;
  Lanes lanes_;
  Backlog backlog_{lanes_, runAhead_, *this};
  HostStepRunner host_{*this};
  Launcher launcher_{*this, lanes_, backlog_, host_, runAhead_};
  KernargArena arguments_{device().eagerKernargs(), *this, runAhead_};
  // A grid's barrier lies among its arguments. In host memory it would need PCIe atomics.
  KernargArena cooperativeArguments_{device().graphKernargs, *this, runAhead_};
  KernargArena uploads_{device().uploadSlabs, *this, runAhead_};

  Fifo<PendingMarker> pendingMarkers_;
  RetireQueue<Ref<Marker>> awaitedMarkers_{&runAhead_};
  RetireQueue<std::shared_ptr<void>> kept_{&runAhead_};
  std::multimap<Ticket, Cleanup> cleanups_;
  Ref<Marker> alarm_;                    // that sleeping waiters have set
  std::vector<Ticket> lastUseOfDevice_;  // by graphs, of other devices than its own
  size_t abandonedBytes_ = 0;
  Links<Channel> onRoster_;
};

inline Channel::Submission::Submission(Channel& channel) : channel_(channel), lock_(channel.lock_) {
  channel.backlog_.makeRoom();
  if (channel.tail_ != Tail::Unsettled &&
      (!channel.lanes_.hasOwnQueue() || channel.lanes_.sharesOwnQueue())) {
    channel.claimOwnQueue();
  }
}

// Work can be followed from the moment that it is counted.
inline Channel::Submission::~Submission() {
  channel_.workCount_.store(channel_.workCount_.load(std::memory_order_relaxed) + 1,
                            std::memory_order_release);
  if (channel_.runAhead_.bytes() > kWorthTidying && !channel_.needsTidying_) [[unlikely]] {
    channel_.askForTidying();
  }
}

}  // namespace hipshot::channel
