// Launching a program: reserve, copy, patch, publish and ring, for one chunk after another.

#include <algorithm>

#include "channel/channel.hpp"
#include "channel/condition.hpp"
#include "channel/event.hpp"

namespace hipshot::channel {
namespace {

using aql::Batch;

constexpr size_t kMaxLanes = Program::kMaxLanes;

// Walks the program's own list, which is safe only during the call to launch.
struct ListCursor {
  const Batch* batch;

  const Batch* get() const { return batch; }
  void step() { batch = batch->next(); }
};

// Walks the references that a backlog keeps, which later edits of the list do not affect.
struct SavedCursor {
  const Ref<const Batch>* at;

  const Batch* get() const { return at->get(); }
  void step() { ++at; }
  void jump(int32_t batches) { at += batches; }
};

// Whole waves that are published together, with one doorbell for each of their queues. Their
// batches may wait for each other, so all of them go or none.
class Chunk {
 public:
  // Whether another wave should join.
  bool isBelow(size_t packets) const { return packets_ < packets && batchCount_ < kMaxLanes; }
  size_t packets() const { return packets_; }

  void add(const Batch& batch, device::Queue& queue) {
    const size_t packets = batch.packets().size();
    if (packets == 0) return;
    packets_ += packets;
    batches_[batchCount_++] = {&batch, &queue};
    Share* end = shares_.data() + shareCount_;
    Share* share = std::ranges::lower_bound(shares_.data(), end, &queue, {}, &Share::queue);
    if (share == end || share->queue != &queue) {
      std::move_backward(share, end, end + 1);
      *share = {&queue, 0};
      ++shareCount_;
    }
    share->packets += packets;
  }

  bool tryPublish(const hsa_signal_t* signals) {
    for (const Share& share : shares()) share.queue->lock.lock();
    const bool fits = std::ranges::all_of(
        shares(), [](const Share& share) { return share.queue->ring.hasRoom(share.packets); });
    if (fits) {
      for (const Share& share : shares()) share.queue->ring.reserve(share.packets);
      for (const auto [batch, queue] : std::span(batches_.data(), batchCount_)) {
        copy(*batch, *queue, signals);
      }
      // The queue of the first batch, a producer, starts first.
      if (batchCount_ != 0) batches_[0].queue->ring.commit();
      for (const Share& share : shares()) {
        if (share.queue != batches_[0].queue) share.queue->ring.commit();
      }
    }
    for (const Share& share : shares()) share.queue->lock.unlock();
    return fits;
  }

 private:
  struct Placed {
    const Batch* batch;
    device::Queue* queue;
  };

  struct Share {
    device::Queue* queue;
    size_t packets;
  };

  std::span<Share> shares() { return {shares_.data(), shareCount_}; }

  static void copy(const Batch& batch, device::Queue& queue, const hsa_signal_t* signals) {
    const std::span<const aql::Packet> packets = batch.packets();
    const aql::Ring::Appended copied = queue.ring.append(packets);
    for (const aql::Patch patch : batch.patches()) {
      if (patch.kind == aql::Patch::Kind::Signal) [[likely]] {
        copied.set(patch.word, signals[patch.operand].handle);
      } else {
        const uint64_t firstCopy =
            packets[patch.word / aql::Packet::kWords].words[aql::Packet::kKernargWord];
        copied.set(patch.word, firstCopy + uint64_t{patch.operand} * queue.index);
      }
    }
  }

  size_t packets_ = 0;
  size_t batchCount_ = 0;
  size_t shareCount_ = 0;
  std::array<Share, kMaxLanes> shares_;  // by address, the order of their locks
  std::array<Placed, 2 * kMaxLanes> batches_;
};

// Returns how many batches away the launch goes on.
int32_t take(const Branch& branch, const LaunchBinding& binding) {
  binding.rearm(branch.firstRearmed, branch.rearmedCount);
  if (!branch.conditional) return branch.targets.front();
  return branch.targetFor(
      std::get<work::Conditional>(branch.conditional->operation()).condition->value());
}

size_t countBatches(const Batch* from, const Batch* end) {
  size_t count = 0;
  for (; from != end; from = from->next()) ++count;
  return count;
}

// Whether anything but a full ring can keep the call from publishing the whole program.
bool mayPause(const Program& program, const Channel& channel) {
  const auto awaitsBacklog = [&](const Program::EventSignal& event) {
    const auto* wait = std::get_if<work::EventWait>(&event.work->operation());
    const Ref<Marker> marker = wait != nullptr ? wait->event->marker() : nullptr;
    return marker && &marker->channel() != &channel && !marker->isAwaitable();
  };
  return !program.pauses.hostSteps.empty() || program.pauses.branches ||
         (!program.events.empty() && std::ranges::any_of(program.events, awaitsBacklog));
}

}  // namespace

Point Channel::launch(const Program& program) {
  const auto lock = admit();
  const bool isPlain = program.signalCount == Program::kFirstOwnSignal;
  const LaunchBinding& binding = isPlain ? plainBinding_ : bind(program);

  // A launch that fails must not have begun. So one that is likely to need the backlog joins it
  // first, and nothing fails after that.
  const bool isFirst = backlog_.empty();
  const bool isDeferred = !isFirst || mayPause(program, *this);
  ListCursor cursor{program.batches.first()};
  if (isDeferred) [[unlikely]] {
    deferLaunch(program, cursor.batch, binding);
  }
  if (!program.events.empty()) busyBindings_.back().takeEvents(program);
  if (program.pageableCopies != 0) pageableCopiesLaunched_ += program.pageableCopies;

  if (isFirst) [[likely]] {
    const bool isPublished = advance(cursor, program.pauses, binding) == Progress::Done;
    if (isDeferred) [[unlikely]] {
      binding.passedBatches = countBatches(program.batches.first(), cursor.batch);
      if (isPublished) drainLocked();
    } else if (isPublished) [[likely]] {
      if (!program.events.empty()) binding.announceMarkers(*this);
    } else {
      try {
        deferLaunch(program, cursor.batch, binding);
      } catch (const std::exception&) {
        // The ring is full, and there is no memory for the backlog. A ring always empties.
        for (Backoff backoff(true); advance(cursor, program.pauses, binding) != Progress::Done;
             backoff.pause()) {
          device::throwIfFaulted();
        }
        binding.announceMarkers(*this);
      }
    }
    // At a branch, the test's packet wakes the pump.
    if (cursor.batch != nullptr && cursor.batch->role != Batch::Role::Branch) pump::wake();
  }
  openTail();
  tailIsSettled_ = true;
  owesTicket_ = false;
  ++issued_;
  if (!(program.sideLaneDevices - device::DeviceSet::of(device_)).isEmpty()) lastAbroad_ = issued_;
  return {this, issued_};
}

void Channel::finishPageableCopies() {
  const uint64_t launched = pageableCopiesLaunched_;
  waitUntil([&] { return pageableCopiesDone_ >= launched; });
}

void Channel::deferLaunch(const Program& program, const Batch* from, const LaunchBinding& binding) {
  std::vector<Ref<const Batch>> rest;
  rest.reserve(countBatches(from, nullptr) + 1);
  for (const Batch* batch = from; batch != nullptr; batch = batch->next()) rest.emplace_back(batch);
  rest.emplace_back();
  const size_t weight = rest.size() + program.signalCount;
  deferQuietly(
      [this, &binding, rest = std::move(rest), pauses = program.pauses] {
        SavedCursor cursor{&rest[binding.passedBatches]};
        const Progress progress = advance(cursor, pauses, binding);
        binding.passedBatches = progress == Progress::Done ? 0 : cursor.at - rest.data();
        if (progress == Progress::Done) binding.announceMarkers(*this);
        return progress;
      },
      weight);
}

const LaunchBinding& Channel::bind(const Program& program) {
  // The timeline is the GPU's cache line, so it is looked at only when none is known to be spare.
  while (!busyBindings_.empty()) {
    const uint64_t freeAt = busyBindings_.front().freeAt;
    if (!(spareBindings_.empty() ? hasReached(freeAt) : isKnownToHaveReached(freeAt))) break;
    busyBindings_.front().dropMarkers();
    spareBindings_.splice(spareBindings_.begin(), busyBindings_, busyBindings_.begin());
  }
  if (spareBindings_.empty()) spareBindings_.emplace_back(device_, timeline_.handle());
  LaunchBinding& binding = spareBindings_.front();
  binding.bindFirstLane(*queue_.load(std::memory_order_relaxed));
  binding.bind(program, *this);
  binding.freeAt = issued_ + 1;
  busyBindings_.splice(busyBindings_.end(), spareBindings_, spareBindings_.begin());
  return binding;
}

template <class Cursor>
Progress Channel::advance(Cursor& cursor, const Program::Pauses& pauses,
                          const LaunchBinding& binding) {
  // The first chunk is one wave, so that the GPU starts at once. It takes a thousand times as long
  // to run a packet as we take to copy one, so the next can be far longer.
  constexpr size_t kGrowth = 512;
  size_t wanted = 1;
  const auto canStartWave = [&](const Batch* batch) {
    if (batch == nullptr) return false;
    if (batch->role != Batch::Role::AwaitsEvent) return batch->role == Batch::Role::Packets;
    const Ref<Marker>& marker = binding.markers()[batch->subject];
    return !marker || mayWaitFor(*marker);
  };

  while (const Batch* batch = cursor.get()) {
    if (!canStartWave(batch)) [[unlikely]] {
      const Progress progress = pass(cursor, pauses, binding);
      if (progress != Progress::Done) return progress;
      continue;
    }
    Chunk chunk;
    Cursor end = cursor;
    for (bool isFull = false; !isFull; batch = end.get()) {
      chunk.add(*batch, binding.queueOf(batch->lane));
      end.step();
      isFull = batch->endsWave && !(chunk.isBelow(wanted) && canStartWave(end.get()));
    }
    if (!chunk.tryPublish(binding.signals())) return Progress::Polling;
    cursor = end;
    if (cursor.get() == nullptr) break;
    wanted =
        std::clamp<size_t>(chunk.packets() * kGrowth, wanted, device::QueuePool::ringPackets() / 2);
  }
  return Progress::Done;
}

// Moves past a batch that no wave can start with, if it can yet.
template <class Cursor>
Progress Channel::pass(Cursor& cursor, const Program::Pauses& pauses,
                       const LaunchBinding& binding) {
  const Batch& batch = *cursor.get();
  if (batch.role == Batch::Role::AwaitsEvent) return Progress::Polling;
  for (const aql::Patch& wait : batch.patches()) {
    if (hsa_signal_load_scacquire(binding.signals()[wait.operand]) != 0) return Progress::Sleeping;
  }
  if (batch.role == Batch::Role::Branch) {
    // The call to launch takes no branch, so it returns whatever the conditions are.
    if constexpr (std::is_same_v<Cursor, SavedCursor>) {
      cursor.jump(take((*pauses.branches)[batch.subject], binding));
      return Progress::Done;
    }
    return Progress::Sleeping;
  }
  if (const Ref<const work::Work>& work = pauses.hostSteps[batch.subject]) {
    const Progress progress = attemptOnHost(work);
    if (progress != Progress::Done) return progress;
    if (work::copiesPageable(work->operation())) ++pageableCopiesDone_;
  }
  cursor.step();
  return Progress::Done;
}

}  // namespace hipshot::channel
