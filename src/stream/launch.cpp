// Launching a program: reserve, copy, patch, publish and ring, for one chunk after another.

#include <algorithm>

#include "stream/channel.hpp"
#include "stream/event.hpp"

namespace hipshot::stream {
namespace {

using aql::Batch;

constexpr size_t kMaxLanes = size_t{device::Device::kMaxDevices} * device::QueuePool::kQueues;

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
    const uint64_t first = queue.ring.append(packets);
    for (const aql::Patch& patch : batch.patches()) {
      if (patch.kind == aql::Patch::Kind::Signal) [[likely]] {
        queue.ring.patch(first, patch.word, signals[patch.operand].handle);
      } else {
        const uint64_t firstCopy =
            packets[patch.word / aql::Packet::kWords].words[aql::Packet::kKernargWord];
        queue.ring.patch(first, patch.word, firstCopy + uint64_t{patch.operand} * queue.index);
      }
    }
  }

  size_t packets_ = 0;
  size_t batchCount_ = 0;
  size_t shareCount_ = 0;
  std::array<Share, kMaxLanes> shares_;  // by address, the order of their locks
  std::array<Placed, 2 * kMaxLanes> batches_;
};

bool areComplete(std::span<const aql::Patch> waits, const hsa_signal_t* signals) {
  return std::ranges::all_of(waits, [&](const aql::Patch& wait) {
    return hsa_signal_load_scacquire(signals[wait.operand]) == 0;
  });
}

}  // namespace

Point Channel::launch(const Program& program) {
  const auto lock = admit();
  const bool needsSignals = program.signalCount > Program::kFirstOwnSignal;
  const LaunchSignals* own = needsSignals ? &takeSignals(program) : nullptr;
  const hsa_signal_t* signals = needsSignals ? own->byNumber.data() : commonSignals_.data();

  if (program.pageableCopies != 0) pageableCopiesLaunched_ += program.pageableCopies;
  ListCursor cursor{program.batches.first()};
  if (!backlog_.empty() || advance(cursor, program.hostSteps, signals) != Progress::Done)
      [[unlikely]] {
    deferLaunch(program, cursor.batch, signals);
  }
  if (needsSignals) {
    for (const Ref<Marker>& marker : own->markers) {
      if (&marker->channel() == this) announce(marker);
    }
  }
  openTail();
  tailIsSettled_ = true;
  owesTicket_ = false;
  ++issued_;
  if (program.runsAbroad) lastAbroad_ = issued_;
  return {this, issued_};
}

void Channel::finishPageableCopies() {
  const uint64_t launched = pageableCopiesLaunched_;
  waitUntil([&] { return pageableCopiesDone_ >= launched; });
}

void Channel::deferLaunch(const Program& program, const Batch* from, const hsa_signal_t* signals) {
  try {
    std::vector<Ref<const Batch>> rest;
    for (const Batch* batch = from; batch != nullptr; batch = batch->next()) {
      rest.emplace_back(batch);
    }
    rest.emplace_back();
    const size_t weight = rest.size() + program.signalCount;
    defer(
        [this, signals, rest = std::move(rest), hostSteps = program.hostSteps,
         position = size_t{0}]() mutable {
          SavedCursor cursor{&rest[position]};
          const Progress progress = advance(cursor, hostSteps, signals);
          position = cursor.at - rest.data();
          return progress;
        },
        weight);
  } catch (...) {
    // Part of the graph may be running, and the rest never will.
    const Error error = currentError();
    device_.recordFault(error.code(), std::string("a launch was cut short: ") + error.what());
    throw;
  }
}

// Each launch in flight has its own signals, because a signal must stay zero until every packet
// that waits for it has looked.
Channel::LaunchSignals& Channel::takeSignals(const Program& program) {
  // The timeline is the GPU's cache line, so it is looked at only when no set is known to be spare.
  while (!busySignals_.empty()) {
    const uint64_t freeAt = busySignals_.front().freeAt;
    if (!(spareSignals_.empty() ? hasReached(freeAt) : isKnownToHaveReached(freeAt))) break;
    busySignals_.front().markers.clear();
    spareSignals_.splice(spareSignals_.begin(), busySignals_, busySignals_.begin());
  }
  if (spareSignals_.empty()) spareSignals_.emplace_back();
  LaunchSignals& set = spareSignals_.front();

  const size_t own = program.signalCount - Program::kFirstOwnSignal;
  while (set.owned.size() < own) set.owned.emplace_back(1);
  set.byNumber.resize(program.signalCount);
  std::ranges::copy(commonSignals_, set.byNumber.begin());
  for (size_t i = 0; i < own; ++i) {
    set.owned[i].arm();
    set.byNumber[Program::kFirstOwnSignal + i] = set.owned[i].handle();
  }
  if (!program.events.empty()) bindEvents(program, set);
  set.freeAt = issued_ + 1;
  busySignals_.splice(busySignals_.end(), spareSignals_, spareSignals_.begin());
  return set;
}

// Events take effect in the order of the graph, at the time of the call.
void Channel::bindEvents(const Program& program, LaunchSignals& set) {
  // All that can fail comes first: an event must not name a marker that is never published.
  std::vector<Ref<Marker>>& markers = set.markers;
  markers.clear();
  markers.reserve(program.events.size());
  for (const auto& [number, work] : program.events) {
    if (work->route().kind == Route::Kind::EventRecord) markers.push_back(makeRef<Marker>(*this));
  }
  size_t nextRecord = 0;
  for (const auto& [number, work] : program.events) {
    Ref<Marker> marker;
    if (const auto* record = std::get_if<EventRecord>(&work->operation())) {
      marker = markers[nextRecord++];
      record->event->setMarker(marker);
    } else if ((marker = std::get<EventWait>(work->operation()).event->marker())) {
      markers.push_back(marker);
      deferUntilAwaitable(marker);
    }
    set.byNumber[number] = marker ? marker->signal() : hsa_signal_t{};
  }
}

template <class Cursor>
Progress Channel::advance(Cursor& cursor, const std::vector<Ref<const Work>>& hostSteps,
                          const hsa_signal_t* signals) {
  // The first chunk is one wave, so that the GPU starts at once. It takes a thousand times as long
  // to run a packet as we take to copy one, so the next can be far longer.
  constexpr size_t kGrowth = 128;
  constexpr size_t kMaxChunkPackets = device::QueuePool::kRingPackets / 4;
  size_t wanted = 1;
  while (const Batch* batch = cursor.get()) {
    if (batch->pause != Batch::kNoPause) [[unlikely]] {
      if (!areComplete(batch->patches(), signals)) return Progress::Sleeping;
      if (const Ref<const Work>& work = hostSteps[batch->pause]) {
        if (const Progress progress = attemptOnHost(work); progress != Progress::Done) {
          return progress;
        }
        if (copiesPageable(work->operation())) ++pageableCopiesDone_;
      }
      cursor.step();
      continue;
    }
    Chunk chunk;
    Cursor end = cursor;
    for (bool isFull = false; !isFull;) {
      chunk.add(*batch, queueOf(batch->lane));
      const bool endsWave = batch->endsWave;
      end.step();
      batch = end.get();
      isFull = endsWave &&
               (batch == nullptr || batch->pause != Batch::kNoPause || !chunk.isBelow(wanted));
    }
    if (!chunk.tryPublish(signals)) return Progress::Polling;
    cursor = end;
    wanted = std::clamp(chunk.packets() * kGrowth, wanted, kMaxChunkPackets);
  }
  return Progress::Done;
}

// Lane 0 of this channel's device is the channel's own queue, and the other lanes follow it.
device::Queue& Channel::queueOf(aql::Lane lane) const {
  device::Queue& own = *queue_.load(std::memory_order_relaxed);
  const bool isHome = lane.device == device_.ordinal;
  if (isHome && lane.index == 0) return own;
  const device::Device& device = isHome ? device_ : device::at(lane.device);
  return device.queues[(own.index + lane.index) % device::QueuePool::kQueues];
}

}  // namespace hipshot::stream
