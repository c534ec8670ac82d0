#include "pool/graph_heap.hpp"

#include <bit>
#include <chrono>
#include <numeric>

#include "memory/allocator.hpp"

namespace hipshot::pool {
namespace {

using memory::PhysicalMemory;

// Powers of two, the largest first. Only the last is rounded up, by less than 1 MiB.
std::vector<PieceKind> piecesFor(device::Device& device, size_t bytes) {
  constexpr size_t kLargest = size_t{32} << 20;
  constexpr size_t kWorthSplitting = size_t{2} << 20;
  require(bytes <= memory::totalBytes(device), hipErrorOutOfMemory,
          "the size is more than the memory there is");
  std::vector<PieceKind> pieces;
  for (; bytes >= kWorthSplitting; bytes -= pieces.back().bytes) {
    pieces.push_back({&device, std::min(std::bit_floor(bytes), kLargest)});
  }
  if (bytes != 0) pieces.push_back({&device, std::max(std::bit_ceil(bytes), memory::kPageBytes)});
  return pieces;
}

size_t bytesOf(const std::vector<PieceKind>& pieces) {
  return std::accumulate(pieces.begin(), pieces.end(), size_t{0},
                         [](size_t sum, const PieceKind& piece) { return sum + piece.bytes; });
}

void raise(GraphHeap::Gauge& gauge, size_t bytes) {
  gauge.current += bytes;
  gauge.high = std::max(gauge.high, gauge.current);
}

}  // namespace

GraphBuffer::GraphBuffer(const hipMemAllocNodeParams& params, device::DeviceSet peers)
    : params_(params),
      pieceKinds_(piecesFor(device::at(params.poolProps.location.id), params.bytesize)),
      range_(bytesOf(pieceKinds_)) {
  params_.dptr = range_.address();
  GraphHeap& heap = GraphHeap::get();
  const auto lock = heap.lock();
  std::map<const void*, GraphBuffer*> listed = {{range_.address(), this}};
  entry_ = &memory::enter(
      {memory::Kind::Graph, pieceKinds_.front().device, range_.address(), params.bytesize});
  entry_->peers.add(peers);
  heap.buffers_.merge(listed);
}

GraphBuffer::~GraphBuffer() {
  GraphHeap& heap = GraphHeap::get();
  const auto lock = heap.lock();
  heap.buffers_.erase(range_.address());
  memory::remove(*entry_);
}

void GraphBuffer::release() const {
  const auto lock = GraphHeap::get().lock();
  RefCounted::release();
}

Ref<GraphBuffer> GraphBuffer::at(const void* address) {
  GraphHeap& heap = GraphHeap::get();
  const auto lock = heap.lock();
  const auto found = heap.buffers_.find(address);
  require(found != heap.buffers_.end(), "no allocation node has that address");
  return Ref(found->second);
}

void GraphBuffer::map(const memory::AddressRange::Pieces& pieces) {
  range_.map(pieces, entry_->peers.load() | device::DeviceSet::of(device()));
}

void GraphBuffer::unmapIfIdle() {
  if (isAllocated() || !lastUse_.isReached()) return;
  if (arena_ != nullptr && !arena_->lastUse.isReached()) return;
  range_.unmap();
  arena_ = nullptr;
}

void GraphBuffer::markAllocated(const channel::Point& launch) {
  if (!whileAllocated_) whileAllocated_ = Ref(this);
  lastUse_ = launch;
}

void GraphBuffer::markFreed(const channel::Point& lastUse) {
  lastUse_ = lastUse;
  whileAllocated_ = nullptr;
}

// The holder may be waiting for a lock that this thread has, so the wait has an end.
bool GraphHeap::Mutex::tryLockAnew() {
  constexpr std::chrono::milliseconds kPatience{100};
  if (!mutex_.try_lock_until(std::chrono::system_clock::now() + kPatience)) return false;
  if (++depth_ == 1) return true;
  unlock();
  return false;
}

GraphHeap::GraphHeap() {
  device::addTrimmer([] { get().trimForShortage(); });
}

// A thread that allocates under the lock is in the middle of a launch, whose buffers look idle.
void GraphHeap::trimForShortage() {
  if (!mutex_.tryLockAnew()) return;
  const std::scoped_lock held(std::adopt_lock, mutex_);
  for (device::Device* device : device::all()) trim(*device);
}

void GraphHeap::mapTogether(const std::function<void()>& mapAll) {
  try {
    return mapAll();
  } catch (...) {
    if (currentError().code() != hipErrorOutOfMemory) throw;
  }
  for (device::Device* device : device::all()) trim(*device);
  mapAll();
}

std::shared_ptr<PhysicalMemory> GraphHeap::takePiece(PieceKind kind) {
  auto idle = idle_.find(kind);
  if (idle == idle_.end()) {
    idle = idle_.emplace(kind, std::make_unique<PhysicalMemory>(*kind.device, kind.bytes));
    raise(usageOf(*kind.device).reserved, kind.bytes);
  }
  raise(usageOf(*kind.device).used, kind.bytes);
  // The piece keeps its place in the map, so that its return cannot fail.
  PhysicalMemory* piece = idle->second.get();
  return {piece, [this, kind, place = idle_.extract(idle)](PhysicalMemory* /*piece*/) mutable {
            const auto held = lock();
            usageOf(*kind.device).used.current -= kind.bytes;
            idle_.insert(std::move(place));
          }};
}

// An arena lasts as long as an exec or a mapped buffer uses it.
std::shared_ptr<Arena> GraphHeap::arenaOf(const channel::Timeline& channel) {
  std::shared_ptr<Arena> arena = arenas_[&channel].lock();
  if (arena) return arena;
  std::erase_if(arenas_, [](const auto& known) { return known.second.expired(); });
  arenas_[&channel] = arena = std::make_shared<Arena>();
  return arena;
}

std::shared_ptr<PhysicalMemory> GraphHeap::sharedPiece(Arena& arena, PieceKind kind, size_t index) {
  auto& pieces = arena.pieces[kind];
  if (index >= pieces.size()) pieces.resize(index + 1);
  std::shared_ptr<PhysicalMemory> piece = pieces[index].lock();
  if (!piece) pieces[index] = piece = takePiece(kind);
  return piece;
}

void GraphHeap::free(const void* address, channel::Point lastUse) {
  const auto held = lock();
  const Ref<GraphBuffer> buffer = GraphBuffer::at(address);
  require(buffer->isAllocated(), "no launch has left that memory allocated");
  // The launch may have been made on a stream of another device than those that were waited for.
  if (!lastUse.timeline) lastUse = buffer->lastUse();
  if (!lastUse.isReached()) lastUse.timeline->afterReaching(lastUse.ticket, [buffer] {});
  buffer->markFreed(lastUse);
}

void GraphHeap::freeAllOf(device::Device& device) {
  const auto held = lock();
  std::vector<const void*> allocated;
  for (const auto& [address, buffer] : buffers_) {
    if (&buffer->device() == &device && buffer->isAllocated()) allocated.push_back(address);
  }
  for (const void* address : allocated) free(address, {});
  trim(device);
}

void GraphHeap::trim(device::Device& device) {
  const auto held = lock();
  ++trims_;
  for (const auto& [address, buffer] : buffers_) {
    if (&buffer->device() == &device) buffer->unmapIfIdle();
  }
  idle_.erase(idle_.lower_bound({&device, 0}), idle_.upper_bound({&device, SIZE_MAX}));
  usageOf(device).reserved.current = usageOf(device).used.current;
}

}  // namespace hipshot::pool
