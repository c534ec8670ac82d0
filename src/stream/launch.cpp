// Launching a program: reserve, copy, patch, publish and ring, for one wave after another.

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

void publishBatch(const Batch& batch, device::Queue& queue, const hsa_signal_t* signals) {
  const std::span<const aql::Packet> packets = batch.packets();
  if (packets.empty()) return;
  queue.ring.publish(packets, [&](auto set) {
    for (const aql::Patch& patch : batch.patches()) {
      if (patch.kind == aql::Patch::Kind::Signal) [[likely]] {
        set(patch.word, signals[patch.operand].handle);
      } else {
        const uint64_t firstCopy =
            packets[patch.word / aql::Packet::kWords].words[aql::Packet::kKernargWord];
        set(patch.word, firstCopy + uint64_t{patch.operand} * queue.index);
      }
    }
  });
}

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
  while (const Batch* batch = cursor.get()) {
    if (batch->pause != Batch::kNoPause) [[unlikely]] {
      if (!areComplete(batch->patches(), signals)) return Progress::Sleeping;
      if (const Ref<const Work>& work = hostSteps[batch->pause]) {
        if (const Progress progress = attemptOnHost(work); progress != Progress::Done) {
          return progress;
        }
        if (copiesPageable(work->operation())) ++pageableCopiesDone_;
      }
    } else if (batch->endsWave) {
      device::Queue& queue = queueOf(batch->lane);
      const std::scoped_lock lock(queue.lock);
      if (!queue.ring.hasRoom(batch->packets().size())) return Progress::Polling;
      publishBatch(*batch, queue, signals);
    } else {
      std::array<const Batch*, kMaxLanes> wave;
      size_t size = 0;
      Cursor last = cursor;
      while (!(wave[size++] = last.get())->endsWave) last.step();
      if (!tryPublishWave({wave.data(), size}, signals)) return Progress::Polling;
      cursor = last;
    }
    cursor.step();
  }
  return Progress::Done;
}

// The batches of a wave may wait for each other, so all of them go or none.
bool Channel::tryPublishWave(std::span<const Batch* const> wave, const hsa_signal_t* signals) {
  std::array<device::Queue*, kMaxLanes> storage;
  const std::span queues(storage.data(), wave.size());
  std::ranges::transform(wave, queues.begin(),
                         [this](const Batch* batch) { return &queueOf(batch->lane); });
  std::ranges::sort(queues);
  for (device::Queue* queue : queues) queue->lock.lock();
  const bool fits = std::ranges::all_of(wave, [this](const Batch* batch) {
    return queueOf(batch->lane).ring.hasRoom(batch->packets().size());
  });
  if (fits) {
    for (const Batch* batch : wave) publishBatch(*batch, queueOf(batch->lane), signals);
  }
  for (device::Queue* queue : queues) queue->lock.unlock();
  return fits;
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
