#include "channel/launcher.hpp"

#include <optional>

#include "channel/burst.hpp"
#include "channel/condition.hpp"

namespace hipshot::channel {
namespace {

using aql::Batch;
using Role = Batch::Role;

// Walks the graph's own list, which is safe only during the call to launch.
struct ListCursor {
  const Batch* batch;
  size_t position = 0;

  const Batch* get() const { return batch; }
  void step() {
    batch = batch->next();
    ++position;
  }
};

// Whether the packets that a host step or a branch waits for have finished.
bool hasItsSignals(const Batch& batch, const LaunchBinding& binding) {
  return std::ranges::all_of(batch.patches(), [&](const aql::Patch& wait) {
    return hsa_signal_load_scacquire(binding.signals()[wait.operand]) == 0;
  });
}

}  // namespace

// Walks the references that a backlog keeps, which later edits of the list do not affect.
struct SavedCursor {
  const Ref<const Batch>* at = nullptr;
  size_t position = 0;
  size_t end = 0;

  const Batch* get() const { return position != end ? at->get() : nullptr; }
  void step() { jump(1); }
  void jump(int32_t batches) {
    at += batches;
    position += batches;
  }
};

// The rest of a launch, in the backlog.
class Launcher::Deferred final : public Backlog::Step {
 public:
  Deferred(Launcher& launcher, size_t batches) : launcher_(launcher) { rest_.reserve(batches); }

  size_t bytes() const { return sizeof *this + rest_.capacity() * sizeof(rest_[0]); }

  void takeOver(const Commands& commands, ListCursor from, const Launch& launch,
                Ticket heldUntil) noexcept {
    for (const Batch* batch = from.batch; batch != nullptr; batch = batch->next()) {
      rest_.emplace_back(batch);
    }
    cursor_ = {rest_.data(), from.position, from.position + rest_.size()};
    if (commands.hasStretches()) cursor_.end = 0;
    launch_ = launch;
    subjects_ = commands.subjects;
    heldUntil_ = heldUntil;
    if (commands.hasHostSteps()) pending_.emplace();
  }

  Progress attempt() noexcept override {
    if (!launcher_.timeline_.hasReached(heldUntil_)) return Progress::Stalled;
    return subjects_ && subjects_->stretches ? advanceOutOfOrder()
                                             : launcher_.advance(cursor_, launch_);
  }

 private:
  SavedCursor cursorOver(const Stretch& stretch) const {
    return {&rest_[stretch.firstBatch], stretch.firstBatch, stretch.endBatch};
  }

  // The cursor is within the stretch of packets that is being published, or at its end. The graph's
  // last stretch awaits all host steps.
  Progress advanceOutOfOrder() noexcept {
    ReadyStretches& ready = launcher_.ready_;
    if (!std::exchange(hasBegun_, true)) ready.begin(*subjects_->stretches);
    Progress progress = advanceHostSteps() ? Progress::Partial : Progress::Stalled;
    for (;; progress = Progress::Partial) {
      if (cursor_.get() == nullptr) {
        const Stretch* next = ready.takePackets();
        if (next == nullptr) return progress;
        cursor_ = cursorOver(*next);
      }
      const Progress ofStretch = launcher_.advance(cursor_, launch_);
      if (ofStretch != Progress::Done) return ofStretch == Progress::Partial ? ofStretch : progress;
      if (cursor_.end == rest_.size()) return Progress::Done;
    }
  }

  // Starts all that can start. Returns whether any has finished.
  bool advanceHostSteps() noexcept {
    ReadyStretches& ready = launcher_.ready_;
    bool hasFinished = false;
    for (uint8_t lane = 0; lane < kHostLanes;) {
      const Stretch* step = ready.hostStep(lane);
      if (step != nullptr && launcher_.tryHostStep(*rest_[step->firstBatch], launch_)) {
        ready.finishHostStep(lane);
        hasFinished = true;
        lane = 0;
      } else {
        ++lane;
      }
    }
    return hasFinished;
  }

  Launcher& launcher_;
  std::vector<Ref<const Batch>> rest_;
  SavedCursor cursor_;
  Launch launch_{};
  Ref<const Subjects> subjects_;
  Ticket heldUntil_ = 0;
  bool hasBegun_ = false;
  std::optional<PendingHostStep> pending_;
};

Launcher::Launcher(Timeline& timeline, const Lanes& lanes, Backlog& backlog, HostStepRunner& host,
                   RunAhead& runAhead)
    : timeline_(timeline),
      lanes_(lanes),
      backlog_(backlog),
      host_(host),
      busyBindings_(&runAhead) {}

Launcher::~Launcher() = default;

void Launcher::launch(const Commands& commands, const LaunchRequest& request, bool acquiresAtEntry,
                      Ticket heldUntil) {
  if (deferrableBatches_ < commands.batches.size()) [[unlikely]] {
    if (!plainBinding_) plainBinding_ = makeRef<LaunchBinding>(timeline_.signal());
    spareDeferred_ = makeRef<Deferred>(*this, commands.batches.size());
    deferrableBatches_ = commands.batches.size();
  }
  Launch launch = {plainBinding_.get(), commands.subjects.get(), acquiresAtEntry};
  bool isHeld = false;
  bool isOutOfOrder = false;
  if (!commands.isPlain()) {
    if (commands.hasStretches()) ready_.makeRoomFor(commands.subjects->stretches->size());
    Ref<LaunchBinding> binding = bind(commands, request.traced != nullptr);
    std::unique_ptr<TracedLaunch> traced;
    if (request.traced != nullptr) [[unlikely]] {
      traced =
          std::make_unique<TracedLaunch>(*request.traced, commands, lanes_, timeline_, binding);
    }
    // Nothing fails from here on.
    launch.traced = traced.get();
    if (traced && !collector::add(&timeline_, std::move(traced))) launch.traced = nullptr;
    launch.binding = binding.get();
    if (request.keptSignals != nullptr) *request.keptSignals = binding;
    busyBindings_.retire(std::move(binding), timeline_.nextTicket(),
                         launch.binding->runAheadBytes());
    launch.binding->takeEvents(commands);
    if (commands.pageableCopies != 0) pageableCopiesLaunched_ += commands.pageableCopies;
    if (commands.hasHostSteps() || commands.hasBranches() || !commands.events.empty()) {
      backlog_.expectWakeUp();
    }
    isHeld = !timeline_.hasReached(heldUntil);
    isOutOfOrder = commands.hasStretches();
    if (isHeld) backlog_.publishWakeUp();
  }

  ListCursor cursor{commands.batches.first()};
  if (backlog_.isEmpty() && !isHeld && !isOutOfOrder && advance(cursor, launch) == Progress::Done)
      [[likely]] {
    return;
  }
  deferrableBatches_ = 0;
  spareDeferred_->takeOver(commands, cursor, launch, isHeld ? heldUntil : 0);
  const size_t bytes = spareDeferred_->bytes() + request.replacedBytes;
  Ref<Deferred> rest = std::exchange(spareDeferred_, nullptr);
  isOutOfOrder ? backlog_.run(std::move(rest), bytes) : backlog_.defer(std::move(rest), bytes);
}

Ref<LaunchBinding> Launcher::bind(const Commands& commands, bool isTraced) {
  if (spareBindings_.size() == 0) reclaim();
  busyBindings_.makeRoomFor(1);
  std::optional<Ref<LaunchBinding>> spare = spareBindings_.take();
  Ref<LaunchBinding> binding =
      spare ? std::move(*spare) : makeRef<LaunchBinding>(timeline_.signal());
  if (isTraced) binding->shareSignals();
  binding->bind(commands, timeline_);
  return binding;
}

// Publishes from the cursor on, for as long as nothing is in the way.
template <class Cursor>
Progress Launcher::advance(Cursor& cursor, const Launch& launch) noexcept {
  Progress progress = Progress::Stalled;
  const size_t from = cursor.position;
  // The first burst is one stage, so that the GPU starts at once.
  for (size_t wantedPackets = 0; const Batch* batch = cursor.get(); progress = Progress::Partial) {
    if (batch->role == Role::EngineCopy && tryEngine(*batch, launch)) {
      cursor.step();
    } else if (batch->role == Role::EngineCopy || canPublish(*batch, launch)) [[likely]] {
      if (!tryPublishBurst(cursor, launch, wantedPackets)) break;
    } else if (!tryToPass(cursor, launch)) {
      break;
    }
  }
  launch.binding->announceRecords(from, cursor.position);
  return cursor.get() == nullptr ? Progress::Done : progress;
}

bool Launcher::canPublish(const Batch& batch, const Launch& launch) const noexcept {
  if (batch.role != Role::AwaitsEvent) return batch.role == Role::Packets;
  const Marker* marker = launch.binding->markerOf(batch.subject);
  return marker == nullptr || marker->isAwaitableBy(timeline_);
}

// Publishes one stage, and more until there are `wantedPackets`, which it sets for the next burst.
// Returns false if not even one stage fits.
template <class Cursor>
bool Launcher::tryPublishBurst(Cursor& cursor, const Launch& launch,
                               size_t& wantedPackets) noexcept {
  // A GPU takes a thousand times as long to run a packet as we take to copy one.
  constexpr size_t kGrowth = 512;
  Burst burst;
  Cursor end = cursor;
  for (bool isComplete = false; !isComplete;) {
    const Batch& batch = *end.get();
    burst.add(batch, lanes_[batch.lane]);
    end.step();
    isComplete = batch.endsStage && (burst.packets() >= wantedPackets || end.get() == nullptr ||
                                     !burst.hasRoomForStage() || !canPublish(*end.get(), launch));
  }
  const bool isOneStage = wantedPackets == 0;
  if (!burst.tryPublish(backlog_, {launch.binding->signals(), launch.acquiresAtEntry},
                        isOneStage)) {
    wantedPackets = 0;
    return !isOneStage;
  }
  cursor = end;
  if (cursor.get() == nullptr) return true;
  wantedPackets = std::clamp<size_t>(burst.packets() * kGrowth, wantedPackets,
                                     device::QueuePool::ringPackets() / 2);
  return true;
}

// Moves past a host step or a branch, if it can yet.
template <class Cursor>
bool Launcher::tryToPass(Cursor& cursor, const Launch& launch) noexcept {
  const Batch& batch = *cursor.get();
  if (batch.role == Role::AwaitsEvent) return false;
  if (batch.role == Role::HostStep) {
    if (!tryHostStep(batch, launch)) return false;
    cursor.step();
    return true;
  }
  // The call to launch takes no branch, so it returns whatever the conditions are.
  if constexpr (std::is_same_v<Cursor, SavedCursor>) {
    if (!hasItsSignals(batch, *launch.binding)) return false;
    cursor.jump(take(launch.subjects->branches[batch.subject], launch));
    return true;
  }
  return false;
}

// Returns how many batches away the launch goes on.
int32_t Launcher::take(const Branch& branch, const Launch& launch) {
  if (launch.traced != nullptr && branch.rearmedCount != 0) {
    launch.traced->noteRound(branch.firstRearmed, branch.rearmedCount);
  }
  launch.binding->rearm(branch.firstRearmed, branch.rearmedCount);
  if (!branch.conditional) return branch.targets.front();
  return branch.targetFor(
      std::get_if<work::Conditional>(&branch.conditional->operation())->condition->value());
}

// Starts the step if it can, and returns true once it has finished.
bool Launcher::tryHostStep(const Batch& batch, const Launch& launch) noexcept {
  if (!hasItsSignals(batch, *launch.binding)) return false;
  const HostStep& step = launch.subjects->hostSteps[batch.subject];
  if (!step.work) return true;
  const trace::CauseScope cause(launch.traced != nullptr ? launch.traced->cause : trace::Cause());
  if (!host_.attempt(step, batch.lane.index)) return false;
  if (work::copiesPageable(step.work->operation())) ++pageableCopiesDone_;
  return true;
}

// The batch's patches name the copy's signals. Once it waits in line, it has to take that turn.
bool Launcher::tryEngine(const Batch& batch, const Launch& launch) noexcept {
  const work::Work* work = launch.subjects->engineCopies[batch.subject].get();
  std::array<hsa_signal_t, Commands::kMaxLanes> dependencies;
  if (work == nullptr || backlog_.isInLine() || batch.patches().size() > dependencies.size()) {
    return false;
  }
  size_t count = 0;
  hsa_signal_t completion{};
  for (const aql::Patch& patch : batch.patches()) {
    if (patch.kind != aql::Patch::Kind::Signal) continue;
    const bool completes = patch.word % aql::Packet::kWords == aql::Packet::kCompletionWord;
    (completes ? completion : dependencies[count++]) = launch.binding->signals()[patch.operand];
  }
  EngineCopy copy =
      EngineCopy::tryToStart(*std::get_if<work::Copy>(&work->operation()),
                             {{dependencies.data(), count}, completion, completion}, timeline_);
  if (!copy) return false;
  launch.binding->keep(std::move(copy));
  return true;
}

void Launcher::reclaim() noexcept {
  busyBindings_.reclaim(timeline_, [this](Ref<LaunchBinding> binding) {
    binding->unbind();
    if (!binding->isShared()) spareBindings_.give(std::move(binding));
  });
}

bool Launcher::trim() noexcept {
  busyBindings_.shrink();
  return spareBindings_.trim(0);
}

void Launcher::releaseSpares() noexcept {
  busyBindings_.shrink();
  spareBindings_ = {};
  spareDeferred_ = nullptr;
  ready_ = {};
  deferrableBatches_ = 0;
}

}  // namespace hipshot::channel
