#pragma once

#include <atomic>

#include "base/spares.hpp"
#include "channel/backlog.hpp"
#include "channel/launch_binding.hpp"
#include "channel/retire_queue.hpp"
#include "channel/traced_work.hpp"

namespace hipshot::channel {

// What a graph's owner knows of one launch.
struct LaunchRequest {
  // Arguments have been written since the last launch, perhaps where the GPU has others cached.
  bool hasNewArguments = false;
  // Of batches that edits have replaced since then, and that only launches in a backlog still hold.
  size_t replacedBytes = 0;
  // If not null, it receives the launch's signals, which then keep their timestamps.
  Ref<const LaunchBinding>* keptSignals = nullptr;
  // If not null, the observers get the timestamps of those nodes.
  const TracedGraph* traced = nullptr;
};

// Publishes one channel's graph launches.
//
// Threading: its channel's lock guards it, but any thread may read the counts of copies.
class Launcher {
 public:
  Launcher(Timeline& timeline, const Lanes& lanes, Backlog& backlog, HostStepRunner& host,
           RunAhead& runAhead);
  ~Launcher();

  // The graph's lanes must have been claimed, and its last packet takes the next ticket. Whatever
  // involves another queue waits for `heldUntil`. If it throws, the launch has not begun.
  void launch(const Commands& commands, const LaunchRequest& request, bool acquiresAtEntry,
              Ticket heldUntil);

  uint64_t pageableCopiesLaunched() const { return pageableCopiesLaunched_; }
  uint64_t pageableCopiesDone() const { return pageableCopiesDone_; }

  void reclaim() noexcept;
  // Gives back what has not been needed lately, and returns whether little is left.
  bool trim() noexcept;
  // For an idle channel that will get no more work.
  void releaseSpares() noexcept;

 private:
  class Deferred;

  // What stays the same while a launch is published.
  struct Launch {
    LaunchBinding* binding;
    const Subjects* subjects;
    bool acquiresAtEntry;
    const TracedLaunch* traced = nullptr;  // The collector keeps it until the launch has finished.
  };

  Ref<LaunchBinding> bind(const Commands& commands, bool isTraced);
  static int32_t take(const Branch& branch, const Launch& launch);
  template <class Cursor>
  Progress advance(Cursor& cursor, const Launch& launch) noexcept;
  template <class Cursor>
  bool tryPublishBurst(Cursor& cursor, const Launch& launch, size_t& wantedPackets) noexcept;
  template <class Cursor>
  bool tryToPass(Cursor& cursor, const Launch& launch) noexcept;
  bool canPublish(const aql::Batch& batch, const Launch& launch) const noexcept;
  bool tryHostStep(const aql::Batch& batch, const Launch& launch) noexcept;
  bool tryEngine(const aql::Batch& batch, const Launch& launch) noexcept;

  Timeline& timeline_;
  const Lanes& lanes_;
  Backlog& backlog_;
  HostStepRunner& host_;
  Ref<LaunchBinding> plainBinding_;
  Ref<Deferred> spareDeferred_;   // so that a launch which has begun can always join the backlog
  size_t deferrableBatches_ = 0;  // that it has room for
  ReadyStretches ready_;          // of the launch at the front of the backlog
  RetireQueue<Ref<LaunchBinding>> busyBindings_;
  Spares<Ref<LaunchBinding>> spareBindings_;
  std::atomic<uint64_t> pageableCopiesLaunched_ = 0;
  std::atomic<uint64_t> pageableCopiesDone_ = 0;
};

}  // namespace hipshot::channel
