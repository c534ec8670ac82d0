#include "pool/memory_pool.hpp"

#include <algorithm>
#include <thread>

#include "base/callback_threads.hpp"
#include "base/handle_table.hpp"
#include "base/utility.hpp"
#include "memory/allocator.hpp"
#include "memory/peers.hpp"
#include "memory/sizes.hpp"

namespace hipshot::pool {
namespace {

using memory::Allocation;

constexpr std::chrono::milliseconds kTrimDelay{50};

// Small blocks share segments of their own, so that none keeps a large one from the driver.
constexpr size_t kSmallBlockBytes = size_t{1} << 20;
constexpr size_t kSmallSegmentBytes = size_t{2} << 20;
// For the same reason, a segment that the release threshold does not cover is split only for blocks
// of about this share of it, or more.
constexpr size_t kSplitRatio = 4;

size_t paddedSize(size_t bytes) { return roundUp(bytes, bytes < kSmallBlockBytes ? 256 : 4096); }

Ranges::Stream streamOf(const channel::Timeline& timeline) { return &timeline; }

channel::Point pointOf(Ranges::LastUse use) {
  return {Ref(static_cast<channel::Timeline*>(const_cast<void*>(use.stream))), use.ticket};
}

// Runs housekeeping that has nobody to report a failure to.
template <class Chore>
void ignoringFailure(Chore chore) noexcept {
  try {
    chore();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next trim makes up for it.
  }
}

constinit HandleTable<MemoryPool, hipMemPool_t, HandleKind::Pool> handles;

// Owns the pools. Its lock is taken after a pool's, never before.
struct Registry {
  Registry() {
    device::addTrimmer([] {
      for (const device::Device* device : device::all()) {
        for (const auto& pool : MemoryPool::allOf(*device)) pool->trim();
      }
    });
  }

  std::mutex mutex;
  std::map<hipMemPool_t, std::shared_ptr<MemoryPool>> pools;
};

hipMemPoolProps defaultPropertiesOf(const device::Device& device) {
  hipMemPoolProps properties{};
  properties.allocType = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, device.ordinal};
  return properties;
}

struct DevicePools {
  explicit DevicePools(const device::Device& device)
      : byDefault(MemoryPool::create(defaultPropertiesOf(device))) {}

  MemoryPool& byDefault;
  std::atomic<MemoryPool*> current = &byDefault;
};

}  // namespace

MemoryPool::Segment::Segment(device::RawMemory raw, device::Device& device, size_t bytes)
    : memory(std::move(raw)),
      allocation({memory::Kind::StreamOrdered, &device, memory.get(), bytes}, 0) {}

MemoryPool::MemoryPool(const hipMemPoolProps& properties)
    : properties_(properties), device_(device::at(properties.location.id)) {}

MemoryPool& MemoryPool::create(const hipMemPoolProps& properties) {
  const std::shared_ptr<MemoryPool> pool(new MemoryPool(properties));
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  pool->handle_ = handles.insert(pool.get());
  return *registry.pools.emplace(pool->handle_, pool).first->second;
}

MemoryPool& MemoryPool::at(hipMemPool_t handle) {
  MemoryPool* pool = handles.find(handle);
  require(pool != nullptr && !pool->isDestroyed_, "no pool has that handle");
  return *pool;
}

MemoryPool& MemoryPool::holding(const Allocation& block) { return *handles.find(block.pool); }

MemoryPool& MemoryPool::defaultOf(device::Device& device) {
  return device::stateOf<DevicePools>(device).byDefault;
}

MemoryPool& MemoryPool::currentOf(device::Device& device) {
  return *device::stateOf<DevicePools>(device).current;
}

std::vector<std::shared_ptr<MemoryPool>> MemoryPool::allOf(const device::Device& device) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  std::vector<std::shared_ptr<MemoryPool>> found;
  for (const auto& [handle, pool] : registry.pools) {
    if (&pool->device_ == &device) found.push_back(pool);
  }
  return found;
}

void MemoryPool::makeCurrent() { device::stateOf<DevicePools>(device_).current = this; }

void MemoryPool::destroy() {
  auto& pools = device::stateOf<DevicePools>(device_);
  require(this != &pools.byDefault, "a default pool cannot be destroyed");
  MemoryPool* expected = this;
  pools.current.compare_exchange_strong(expected, &pools.byDefault);

  const auto self = shared_from_this();
  isDestroyed_ = true;
  trimAsFreesAreReached();
}

Allocation& MemoryPool::allocate(size_t bytes, channel::Channel& channel) {
  require(bytes <= PTRDIFF_MAX, hipErrorOutOfMemory, "the size is more than the memory there is");
  if (Allocation* block = reuse(bytes, 0, channel)) return *block;
  // Frees may be reached at any moment, so one more attempt follows the last wait.
  for (bool isLastAttempt = false;; isLastAttempt = !awaitFree(bytes, channel)) {
    Allocation* block = grow(bytes, channel);
    if (block == nullptr) block = reuse(bytes, SIZE_MAX, channel);
    if (block == nullptr) block = reuseAfterAnotherStream(bytes, channel);
    if (block != nullptr) return *block;
    require(!isLastAttempt, hipErrorOutOfMemory,
            "the GPU, or the pool's largest size, has no room for that much");
  }
}

// `largestSegment` can widen the choice of segments that the block's size gives.
Allocation* MemoryPool::reuse(size_t bytes, size_t largestSegment, channel::Channel& channel) {
  std::unique_lock lock(mutex_);
  const size_t bySize =
      bytes < kSmallBlockBytes
          ? kSmallSegmentBytes
          : std::max<size_t>(memory::product(bytes, kSplitRatio), releaseThreshold_);
  const Ranges::Request request = {paddedSize(bytes), std::max(largestSegment, bySize)};
  // The stream's own frees come first, since no other stream can use them yet.
  if (Allocation* block = cut(ranges_.find(streamOf(channel), request), bytes)) return block;
  if (Allocation* block = cut(ranges_.find(nullptr, request), bytes)) return block;
  if (isOpportunistic_ != 0) {
    retireReachedFrees();
    if (Allocation* block = cut(ranges_.find(nullptr, request), bytes)) return block;
  }
  ranges_.widen(streamOf(channel));
  if (Allocation* block = cut(ranges_.find(streamOf(channel), request), bytes)) return block;
  if (followsEvents_ == 0) return nullptr;

  lock.unlock();
  for (const channel::Point& freed : pendingFits(request)) {
    if (!channel.isBehind(freed)) continue;
    if (Allocation* block = reuseUpTo(freed, bytes, request.largestSegment)) return block;
  }
  return nullptr;
}

Allocation* MemoryPool::grow(size_t bytes, const channel::Channel& channel) {
  const size_t least = paddedSize(bytes);
  size_t wished = least;
  {
    const std::scoped_lock lock(mutex_);
    if (!hasRoomFor(bytes)) trimLocked(0);
    if (!hasRoomFor(bytes)) return nullptr;
    // A buffer that is freed and asked for again, a little larger, would take a segment each time
    // for as long as its stream is ahead of the GPU. A pool with a largest size takes no spare.
    if (properties_.maxSize == 0 && bytes < kSmallBlockBytes) {
      wished = kSmallSegmentBytes;
    } else if (properties_.maxSize == 0 &&
               ranges_.find(streamOf(channel), {least / 4 * 3, least})) {
      wished = paddedSize(least + least / 2);
    }
  }
  Allocation* block = cutFromNewSegment(bytes, wished);
  return block != nullptr || wished == least ? block : cutFromNewSegment(bytes, least);
}

Allocation* MemoryPool::reuseAfterAnotherStream(size_t bytes, channel::Channel& channel) {
  if (attribute(hipMemPoolReuseAllowInternalDependencies) == 0) return nullptr;
  for (const channel::Point& freed : pendingFits({paddedSize(bytes)})) {
    channel.follow(freed);
    if (Allocation* block = reuseUpTo(freed, bytes, SIZE_MAX)) return block;
  }
  return nullptr;
}

// The stream's own frees come first, since another stream may be waiting for the caller.
bool MemoryPool::awaitFree(size_t bytes, const channel::Channel& channel) {
  const bool isLimited = properties_.maxSize != 0;
  size_t inReach = 0;
  std::vector<channel::Point> pending;
  for (const auto& pool : allOf(device_)) {
    const std::scoped_lock lock(pool->mutex_);
    if (pool.get() == this && isLimited && usedBytes_ + bytes > properties_.maxSize) return false;
    inReach += pool->freeBytes();
    std::ranges::copy(pool->oldestPendingFrees(), std::back_inserter(pending));
  }
  if (pending.empty() || bytes > inReach + memory::availableBytes(device_)) return false;
  const auto own = std::ranges::find_if(
      pending, [&](const channel::Point& freed) { return freed.isOn(channel); });
  (own != pending.end() ? *own : pending.front()).wait();
  for (const auto& pool : allOf(device_)) {
    const std::scoped_lock lock(pool->mutex_);
    pool->retireReachedFrees();
  }
  return true;
}

std::vector<channel::Point> MemoryPool::pendingFits(Ranges::Request request) {
  const std::scoped_lock lock(mutex_);
  std::vector<channel::Point> frees;
  for (const channel::Point& oldest : oldestPendingFrees()) {
    if (const auto fit = ranges_.find(oldest.timeline.get(), request))
      frees.push_back(pointOf(fit->lastUse));
  }
  return frees;
}

// Another thread may have taken the range meanwhile, or merged a later free into it.
Allocation* MemoryPool::reuseUpTo(const channel::Point& point, size_t bytes,
                                  size_t largestSegment) {
  const std::scoped_lock lock(mutex_);
  const auto fit = ranges_.find(point.timeline.get(), {paddedSize(bytes), largestSegment});
  return fit && fit->lastUse.ticket <= point.ticket ? cut(fit, bytes) : nullptr;
}

Allocation* MemoryPool::cutFromNewSegment(size_t bytes, size_t segmentBytes) {
  device::RawMemory raw;
  try {
    raw = memory::allocateSegment(device_, segmentBytes);
  } catch (...) {
    if (currentError().code() != hipErrorOutOfMemory) throw;
    return nullptr;
  }
  std::byte* const start = raw.get();
  const std::scoped_lock lock(mutex_);
  if (!hasRoomFor(bytes)) return nullptr;  // Another thread has grown the pool.
  Segment& segment =
      segments_.try_emplace(start, std::move(raw), device_, segmentBytes).first->second;
  try {
    for (const auto [visitor, flags] : visitors_) memory::mapForPeer(segment.allocation, *visitor);
    ranges_.add(segment.span());
  } catch (...) {
    segments_.erase(start);
    throw;
  }
  ++emptySegments_;
  reservedBytes_ += segmentBytes;
  return cut(Ranges::Fit{start, segment.span()}, bytes);
}

Allocation* MemoryPool::cut(const std::optional<Ranges::Fit>& fit, size_t bytes) {
  if (!fit) return nullptr;
  Segment& segment = segments_.at(fit->segment.data());
  Allocation& block = memory::enter({.kind = memory::Kind::StreamOrdered,
                                     .device = &device_,
                                     .address = fit->start,
                                     .bytes = bytes,
                                     .pool = handle_,
                                     .segment = &segment.allocation});
  try {
    memory::mapForEnabledPeers(block);
    ranges_.take(fit->start, paddedSize(bytes));
  } catch (...) {
    memory::remove(block);
    throw;
  }
  if (segment.blocks++ == 0) --emptySegments_;
  takenBytes_ += paddedSize(bytes);
  usedBytes_ += bytes;
  usedHigh_ = std::max(usedHigh_, usedBytes_);
  reservedHigh_ = std::max(reservedHigh_, reservedBytes_);
  return &block;
}

void MemoryPool::free(const Allocation& block, const channel::Point& lastUse) {
  std::unique_lock lock(mutex_);
  freeLocked(block, lastUse);
  if (!keepsTooMuch()) return;
  const auto self = shared_from_this();
  lock.unlock();
  trimSoon();
}

void MemoryPool::freeLocked(const Allocation& block, const channel::Point& lastUse) {
  if (lastUse.timeline && !pendingTimelines_.contains(lastUse.timeline.get())) {
    // Streams come and go, so the dead ones are looked for whenever their number has doubled.
    if (pendingTimelines_.size() >= retireAtTimelines_) retireReachedFrees();
    pendingTimelines_.emplace(lastUse.timeline.get(), lastUse.timeline);
  }
  takenBytes_ -= ranges_.free(block.address, {lastUse.timeline.get(), lastUse.ticket});
  usedBytes_ -= block.bytes;
  if (--segments_.at(block.segment->address).blocks == 0) ++emptySegments_;
  memory::remove(block);
}

void MemoryPool::freeAll() {
  const std::scoped_lock lock(mutex_);
  std::vector<const Allocation*> blocks;
  ranges_.forEachTaken([&](std::byte* start) { blocks.push_back(memory::find(start)); });
  for (const Allocation* block : blocks) freeLocked(*block, {});
  trimLocked(0);
}

// A loop that frees a large block is about to ask for it again, and the driver is slow to serve
// one.
void MemoryPool::trimSoon() noexcept {
  if (isDestroyed_) return trimAsFreesAreReached();
  if (isTrimDue_.exchange(true)) return;
  try {
    runOnCallbackThread([self = shared_from_this()] {
      std::this_thread::sleep_for(kTrimDelay);
      self->isTrimDue_ = false;
      self->trimAsFreesAreReached();
    });
  } catch (const std::exception&) {
    isTrimDue_ = false;
    ignoringFailure([this] { trimToThreshold(); });
  }
}

void MemoryPool::trimAsFreesAreReached() noexcept {
  ignoringFailure([this] {
    std::unique_lock lock(mutex_);
    trimLocked(keptBytes());
    if (!keepsTooMuch()) return;
    const std::vector<channel::Point> pending = oldestPendingFrees();
    lock.unlock();
    for (const channel::Point& freed : pending) {
      freed.timeline->afterReaching(freed.ticket,
                                    [self = shared_from_this()] { self->trimSoon(); });
    }
  });
}

void MemoryPool::trim(size_t keptBytes) {
  const std::scoped_lock lock(mutex_);
  trimLocked(keptBytes);
}

void MemoryPool::trimOnRequest(size_t keptBytes) {
  const std::scoped_lock lock(mutex_);
  const size_t before = reservedBytes_;
  trimLocked(keptBytes);
  if (reservedBytes_ < before) mostBeforeTrim_ = std::max(mostBeforeTrim_, before);
}

void MemoryPool::retireReachedFrees() {
  for (auto oldest = ranges_.oldestAfter(nullptr); oldest;
       oldest = ranges_.oldestAfter(oldest->stream)) {
    ranges_.retire(oldest->stream, [](Ranges::LastUse use) { return pointOf(use).isReached(); });
  }
  std::erase_if(pendingTimelines_,
                [this](const auto& held) { return !ranges_.find(held.first, {1}); });
  retireAtTimelines_ = 2 * pendingTimelines_.size() + kFewTimelines;
}

// One for each stream that has any.
std::vector<channel::Point> MemoryPool::oldestPendingFrees() const {
  std::vector<channel::Point> frees;
  for (auto oldest = ranges_.oldestAfter(nullptr); oldest;
       oldest = ranges_.oldestAfter(oldest->stream)) {
    frees.push_back(pointOf(*oldest));
  }
  return frees;
}

// A destroyed pool leaves the registry here, so callers that may meet one hold it.
void MemoryPool::trimLocked(size_t keptBytes) {
  if (emptySegments_ != 0 && freeBytes() > keptBytes) {
    retireReachedFrees();
    std::vector<Ranges::Segment> empty;
    for (const auto& [start, segment] : segments_) {
      if (segment.blocks == 0) empty.push_back(segment.span());
    }
    std::ranges::sort(empty, std::greater{}, &Ranges::Segment::size);
    for (const Ranges::Segment segment : empty) {
      if (freeBytes() <= keptBytes || !ranges_.removeIfIdle(segment)) continue;
      --emptySegments_;
      reservedBytes_ -= segment.size();
      segments_.erase(segment.data());
    }
  }
  if (!isDestroyed_ || !segments_.empty()) return;
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  if (registry.pools.erase(handle_) != 0) handles.erase(handle_);
}

bool MemoryPool::hasRoomFor(size_t bytes) const {
  return properties_.maxSize == 0 ||
         std::max(reservedBytes_, mostBeforeTrim_) + bytes <= properties_.maxSize;
}

size_t MemoryPool::keptBytes() const {
  return isDestroyed_ ? 0 : std::max(releaseThreshold_, kKeptBytes);
}

uint64_t& MemoryPool::settingOf(hipMemPoolAttr attribute) {
  switch (attribute) {
    case hipMemPoolReuseFollowEventDependencies: return followsEvents_;
    case hipMemPoolReuseAllowOpportunistic: return isOpportunistic_;
    case hipMemPoolReuseAllowInternalDependencies: return mayAddDependencies_;
    case hipMemPoolAttrReleaseThreshold: return releaseThreshold_;
    case hipMemPoolAttrReservedMemHigh: return reservedHigh_;
    case hipMemPoolAttrUsedMemHigh: return usedHigh_;
    default: fail(hipErrorInvalidValue, "a pool has no such setting");
  }
}

uint64_t MemoryPool::attribute(hipMemPoolAttr attribute) {
  const std::scoped_lock lock(mutex_);
  if (attribute == hipMemPoolAttrUsedMemCurrent) return usedBytes_;
  if (attribute != hipMemPoolAttrReservedMemCurrent) return settingOf(attribute);
  trimLocked(releaseThreshold_);
  return reservedBytes_;
}

void MemoryPool::setAttribute(hipMemPoolAttr attribute, uint64_t value) {
  require(value == 0 || (attribute != hipMemPoolAttrReservedMemHigh &&
                         attribute != hipMemPoolAttrUsedMemHigh),
          "a high mark can only be reset to zero");
  const std::scoped_lock lock(mutex_);
  settingOf(attribute) = value;
  if (attribute == hipMemPoolAttrReservedMemHigh) mostBeforeTrim_ = 0;
  trimLocked(keptBytes());
}

void MemoryPool::setAccess(const device::Device& visitor, hipMemAccessFlags flags) {
  const std::scoped_lock lock(mutex_);
  if (flags == hipMemAccessFlagsProtNone) {
    visitors_.erase(&visitor);
    return;
  }
  for (auto& [start, segment] : segments_) memory::mapForPeer(segment.allocation, visitor);
  visitors_[&visitor] = flags;
}

hipMemAccessFlags MemoryPool::accessOf(const device::Device& device) {
  if (&device == &device_) return hipMemAccessFlagsProtReadWrite;
  const std::scoped_lock lock(mutex_);
  const auto found = visitors_.find(&device);
  return found != visitors_.end() ? found->second : hipMemAccessFlagsProtNone;
}

device::DeviceSet MemoryPool::visitors() {
  const std::scoped_lock lock(mutex_);
  device::DeviceSet set;
  for (const auto [visitor, flags] : visitors_) set |= device::DeviceSet::of(*visitor);
  return set;
}

}  // namespace hipshot::pool
