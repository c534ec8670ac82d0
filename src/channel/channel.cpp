// A channel's eager work, and how the host learns of its progress.

#include "channel/channel.hpp"

#include <bit>
#include <chrono>

#include "base/utility.hpp"
#include "channel/host_work.hpp"
#include "work/lowering.hpp"

namespace hipshot::channel {

using aql::Scope;

Channel::Channel(device::Device& device)
    : device_(device), plainBinding_(device, timeline_.handle()) {}

void Channel::open(device::QueuePool& pool, const device::Queue* queue) {
  queue_ = &pool.join(queue);
  const std::scoped_lock lock(lock_);
  plainBinding_.bindFirstLane(*queue_);
  oweSystemAcquire();
}

void Channel::close() { queue().pool.leave(queue()); }

std::unique_lock<SpinLock> Channel::admit() {
  const auto hasRoom = [this] {
    return backlogWeight_.load(std::memory_order_relaxed) < kBacklogLimit;
  };
  if (!hasRoom()) [[unlikely]] {
    waitUntil(hasRoom);
  }
  return std::unique_lock(lock_);
}

Point Channel::dispatch(const work::Operation& operation, bool settle) {
  const work::Lowering lowering(operation);
  const size_t bytes = lowering.blockBytes();
  const auto lock = admit();
  return submit(lowering, allocateKernargs(bytes, size_t{1} << std::countr_zero(bytes | 4096)),
                settle);
}

// Settling spares the next one its barrier.
Point Channel::dispatchAfterRelease(const work::Operation& operation) {
  const work::Lowering lowering(operation);
  const auto lock = admit();
  if (!tailIsSettled_ && !tailMarker_) publish(aql::barrier({.release = Scope::System}));
  return submit(lowering, allocateKernargs(lowering.blockBytes(), 1), true);
}

Point Channel::dispatchWithData(work::Copy copy, bool settle) {
  const work::Region data = copy.from;
  const auto [width, height, depth] = copy.extent;
  copy.from = {data.address, width, width * height, work::Reach::Mapped};
  const size_t blockBytes = work::Lowering(copy).blockBytes();
  const auto lock = admit();
  std::byte* block = allocateKernargs(blockBytes + width * height * depth, 1);
  copy.from.address = block + blockBytes;
  copyOnCpu(copy.from, data, copy.extent);
  const work::Operation operation = copy;
  return submit(work::Lowering(operation), block, settle);
}

// The grid's barrier lies among its arguments. In uncached host memory it would need PCIe atomics,
// which not every machine has, and each look at it would cross the bus.
void Channel::dispatchCooperative(const work::Operation& operation) {
  const work::Lowering lowering(operation);
  const auto lock = admit();
  std::list<KernargChunk> added(1);
  {
    aql::KernargSlabs::Access slabs(device_.graphKernargs);
    while (!cooperativeKernargs_.empty() && hasReached(cooperativeKernargs_.front().freeAt)) {
      slabs.free(cooperativeKernargs_.front().block);
      cooperativeKernargs_.pop_front();
    }
    added.front() = {slabs.allocate(lowering.blockBytes()), issued_ + 1};
  }
  std::byte* block = added.front().block.address();
  cooperativeKernargs_.splice(cooperativeKernargs_.end(), added);
  lowering.writeArguments(block, queue_.load(std::memory_order_relaxed));
  device_.flushGraphKernargs();

  aql::Packet packet = lowering.packet(block);
  packet.widen({Scope::System, Scope::System});  // The block is the host's before and after.
  publishWithTicket(packet);
  openTail();
  tailIsSettled_ = true;
}

Point Channel::submit(const work::Lowering& lowering, std::byte* block, bool settle) {
  lowering.writeArguments(block, queue_.load(std::memory_order_relaxed));
  aql::Packet packet = lowering.packet(block);
  const uint64_t observation = hostObservations.load(std::memory_order_relaxed);
  if (std::exchange(acquiredAtObservation_, observation) != observation) {
    packet.widen({.acquire = Scope::System});
  }
  if (settle) packet.widen({.release = Scope::System});
  if (settle || owesTicket_) {
    publishWithTicket(packet);
  } else {
    publish(packet);
  }
  openTail();
  tailIsSettled_ = settle;
  return settle ? Point{this, issued_} : Point{};
}

// Arguments fill one chunk after another. The first packet that uses a new chunk carries a ticket,
// which frees the chunk before it.
std::byte* Channel::allocateKernargs(size_t bytes, size_t alignment) {
  alignment = std::max(alignment, aql::KernargSlabs::kGranule);
  const size_t padding = -reinterpret_cast<uintptr_t>(kernargCursor_) & (alignment - 1);
  if (padding + bytes < static_cast<size_t>(kernargEnd_ - kernargCursor_)) [[likely]] {
    return std::exchange(kernargCursor_, kernargCursor_ + padding + bytes) + padding;
  }

  aql::KernargSlabs::Access slabs(device_.eagerKernargs);
  while (!fullKernargChunks_.empty() && hasReached(fullKernargChunks_.front().freeAt)) {
    slabs.free(fullKernargChunks_.front().block);
    fullKernargChunks_.pop_front();
  }
  if (kernargChunk_) {
    fullKernargChunks_.push_back({kernargChunk_, issued_ + 1});
    owesTicket_ = true;
    kernargChunk_ = {};
    kernargCursor_ = kernargEnd_ = nullptr;
  }
  const size_t chunkBytes = std::max(bytes, aql::KernargSlabs::kUsableBytes);
  kernargChunk_ = slabs.allocate(chunkBytes);
  kernargCursor_ = kernargChunk_.address() + bytes;
  kernargEnd_ = kernargChunk_.address() + chunkBytes;
  return kernargChunk_.address();
}

void Channel::publishWithTicket(aql::Packet packet) {
  packet.setCompletion(timeline_.handle());
  publish(packet);
  ++issued_;
  owesTicket_ = false;
}

void Channel::openTail() {
  tailIsSettled_ = false;
  if (tailMarker_) tailMarker_ = nullptr;
}

void Channel::callOnHost(Ref<const work::Work> work) {
  const auto lock = admit();
  const Point earlierWork = settleLocked();
  // Programs expect a value wait to cost no more than a launch, so the GPU does the waking.
  const bool gpuWakesPump =
      std::holds_alternative<work::WordAccesses>(work->operation()) || !earlierWork.isReached();
  auto attempt = [this, earlierWork, work = std::move(work)] {
    return earlierWork.isReached() ? attemptOnHost(work) : Progress::Sleeping;
  };
  if (gpuWakesPump) {
    askPump();  // First, or it could wake to no job.
    publishWake();
    deferQuietly(std::move(attempt));
  } else {
    defer(std::move(attempt));
  }
  openTail();
  oweSystemAcquire();
  settleLocked();  // Now, while it costs the caller nothing, so that a query needs no packet.
}

Ref<Marker> Channel::record(Scope release) {
  const auto lock = admit();
  return recordLocked(release);
}

Ref<Marker> Channel::recordLocked(Scope release) {
  auto marker = makeRef<Marker>(*this);
  marker->afterTicket = issued_;
  aql::Packet packet = aql::barrier({.release = release});
  packet.setCompletion(marker->signal());
  publish(packet);
  announce(marker);
  if (release == Scope::System) {
    tailMarker_ = marker;
  } else {
    openTail();
  }
  return marker;
}

void Channel::waitFor(const Ref<Marker>& marker) {
  if (&marker->channel() == this) return;
  const auto lock = admit();
  oweSystemAcquire();
  if (marker->isReached()) return;

  while (!awaitedMarkers_.empty() && hasReached(awaitedMarkers_.front().until)) {
    awaitedMarkers_.pop_front();
  }
  awaitedMarkers_.push_back({marker, issued_ + 1});
  if (!mayWaitFor(*marker)) {
    defer([this, marker] { return mayWaitFor(*marker) ? Progress::Done : Progress::Polling; });
  }
  publishWithTicket(aql::barrier({}, marker->signal()));
  openTail();
}

void Channel::follow(Channel& other) {
  if (&other == this) return;
  Ref<Marker> tail;
  bool isBusy = false;
  {
    const std::scoped_lock lock(other.lock_);
    isBusy = !other.isIdle();
    if (isBusy && !other.isAheadOf(*this)) tail = other.markTail();
  }
  if (tail) return waitFor(tail);
  const std::scoped_lock lock(lock_);
  oweSystemAcquire();
  if (isBusy) openTail();  // Only a new packet in the shared ring stands behind that work.
}

void Channel::follow(Point point) {
  if (point.channel == this || point.isReached()) return;
  Channel& other = *point.channel;
  Ref<Marker> tail;
  {
    const std::scoped_lock lock(other.lock_);
    if (other.isAheadOf(*this)) return;
    if (other.tailIsSettled_ && other.issued_ == point.ticket) tail = other.markTail();
  }
  if (tail) return waitFor(tail);
  // A marker would come after later work there, and not every GPU can wait for a count.
  const auto lock = admit();
  defer([point] { return point.isReached() ? Progress::Done : Progress::Polling; });
  openTail();
}

// It looks at the latest few waits only, since a held stream may have any number.
bool Channel::isBehind(Point point) {
  constexpr size_t kWaits = 8;
  const std::scoped_lock lock(lock_);
  return std::any_of(
      awaitedMarkers_.rbegin(),
      awaitedMarkers_.rbegin() + std::min<ptrdiff_t>(std::ssize(awaitedMarkers_), kWaits),
      [&](const AwaitedMarker& awaited) {
        return &awaited.marker->channel() == point.channel &&
               awaited.marker->afterTicket >= point.ticket;
      });
}

// All of this channel's work is already in the ring that `other` will add to.
bool Channel::isAheadOf(const Channel& other) const {
  return backlog_.empty() && queue_.load() == other.queue_.load();
}

Ref<Marker> Channel::markTail() { return tailMarker_ ? tailMarker_ : recordLocked(Scope::System); }

bool Channel::isIdle() const {
  return tailMarker_ ? tailMarker_->isReached() : tailIsSettled_ && hasReached(issued_);
}

Point Channel::settle() {
  const std::scoped_lock lock(lock_);
  return settleLocked();
}

Point Channel::settleLocked() {
  if (!tailIsSettled_ || tailMarker_) {
    publishWithTicket(aql::barrier({.release = Scope::System}));
    openTail();
    tailIsSettled_ = true;
  }
  return {this, issued_};
}

Channel::Tail Channel::tail() {
  const std::scoped_lock lock(lock_);
  return tailMarker_ ? Tail{.marker = tailMarker_} : Tail{.point = settleLocked()};
}

void Channel::synchronize() {
  const Tail end = tail();
  waitUntil([&] { return end.isReached(); });
}

bool Channel::query() {
  // Kernels carry no signal, so it takes a new packet to learn that they have finished. If the GPU
  // has nothing else in its ring, the answer is worth the time of that packet.
  constexpr std::chrono::microseconds kPacketTime{500};
  bool worthWaiting = false;
  {
    const std::scoped_lock lock(lock_);
    if (!tailMarker_ && !tailIsSettled_ && backlog_.empty()) {
      device::Queue& queue = *queue_;
      const std::scoped_lock ringLock(queue.lock);
      worthWaiting = queue.ring.isEmpty();
    }
  }
  const Tail end = tail();
  if (worthWaiting) {
    const auto deadline = std::chrono::steady_clock::now() + kPacketTime;
    waitUntil([&] { return end.isReached() || std::chrono::steady_clock::now() > deadline; });
  }
  return observe(end.isReached());
}

}  // namespace hipshot::channel
