#include "pool/memory_pool.hpp"

#include <thread>

#include "base/handle_table.hpp"
#include "channel/callback_threads.hpp"
#include "memory/allocator.hpp"
#include "memory/peers.hpp"
#include "memory/sizes.hpp"
#include "pool/graph_heap.hpp"

namespace hipshot::pool {
namespace {

using memory::Allocation;

constexpr std::chrono::milliseconds kTrimDelay{50};

constinit HandleTable<MemoryPool, hipMemPool_t, HandleKind::Pool> handles;

// Owns the pools. Its lock is taken after a pool's, never before.
struct Registry {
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
  std::map<channel::Channel*, uint64_t> lastUses;
  {
    const std::scoped_lock lock(mutex_);
    isDestroyed_ = true;
    trimLocked(0);
    for (const auto& [bytes, freed] : bySize_) {
      uint64_t& ticket = lastUses[freed.lastUse.channel];
      ticket = std::max(ticket, freed.lastUse.ticket);
    }
  }
  for (const auto [channel, ticket] : lastUses) {
    channel->afterReaching(ticket, [self] { self->trim(); });
  }
}

Allocation& MemoryPool::allocate(size_t bytes, channel::Channel& channel) {
  return trimmingIfShort([&]() -> Allocation& {
    const std::scoped_lock lock(mutex_);
    Allocation* reused = reuse(bytes, channel);
    Allocation& block = reused != nullptr ? *reused : grow(bytes);
    usedBytes_ += block.bytes;
    usedHigh_ = std::max(usedHigh_, usedBytes_);
    reservedHigh_ = std::max(reservedHigh_, reservedBytes());
    return block;
  });
}

// Takes a block at most a quarter too large. The search is bounded, since other streams may have
// freed any number that are still in use.
Allocation* MemoryPool::reuse(size_t bytes, channel::Channel& channel) {
  constexpr int kCandidates = 64;
  auto freed = bySize_.lower_bound(bytes);
  for (int i = 0; i < kCandidates && freed != bySize_.end() && freed->first - bytes <= bytes / 4;
       ++i, ++freed) {
    const auto [block, lastUse] = freed->second;
    if (lastUse.channel == &channel || lastUse.channel == nullptr ||
        (isOpportunistic_ != 0 && lastUse.isReached()) ||
        (followsEvents_ != 0 && channel.isBehind(lastUse))) {
      block->isFree.store(false, std::memory_order_relaxed);
      freeBytes_ -= block->bytes;
      bySize_.erase(freed);
      return block;
    }
  }
  return nullptr;
}

Allocation& MemoryPool::grow(size_t bytes) {
  const size_t counted = std::max(reservedBytes(), mostBeforeTrim_);
  require(properties_.maxSize == 0 || memory::sum(counted, bytes) <= properties_.maxSize,
          hipErrorOutOfMemory, "the pool would pass its largest size");
  Allocation& block = memory::allocateOnDevice(memory::Kind::StreamOrdered, device_, bytes);
  block.pool = handle_;
  try {
    for (const auto [visitor, flags] : visitors_) memory::mapForPeer(block, *visitor);
    blocks_.insert(&block);
  } catch (...) {
    memory::release(block);
    throw;
  }
  return block;
}

void MemoryPool::free(Allocation& block, channel::Point lastUse) {
  std::unique_lock lock(mutex_);
  require(!block.isFree, "that memory is free already");
  bySize_.emplace(block.bytes, Freed{&block, lastUse});
  block.isFree.store(true, std::memory_order_relaxed);
  usedBytes_ -= block.bytes;
  freeBytes_ += block.bytes;
  if (freeBytes_ <= keptBytes()) return;

  const auto whenIdle = [self = shared_from_this()] { self->trimSoon(); };
  lock.unlock();
  lastUse.isReached() ? whenIdle() : lastUse.channel->afterReaching(lastUse.ticket, whenIdle);
}

// A loop that frees a large block is about to ask for it again, and the driver is slow to serve
// one.
void MemoryPool::trimSoon() {
  if (isDestroyed_) return trim();
  if (isTrimDue_.exchange(true)) return;
  try {
    channel::runOnCallbackThread([self = shared_from_this()] {
      std::this_thread::sleep_for(kTrimDelay);
      const std::scoped_lock lock(self->mutex_);
      self->isTrimDue_ = false;
      self->trimLocked(self->keptBytes());
    });
  } catch (const std::system_error&) {
    isTrimDue_ = false;
    trimToThreshold();
  }
}

void MemoryPool::freeAll() {
  const std::scoped_lock lock(mutex_);
  for (Allocation* block : blocks_) {
    if (!block->isFree.exchange(true)) bySize_.emplace(block->bytes, Freed{block});
  }
  freeBytes_ += std::exchange(usedBytes_, 0);
  trimLocked(0);
}

void MemoryPool::trim(size_t keptBytes) {
  const std::scoped_lock lock(mutex_);
  trimLocked(keptBytes);
}

void MemoryPool::trimOnRequest(size_t keptBytes) {
  const std::scoped_lock lock(mutex_);
  const size_t before = reservedBytes();
  trimLocked(keptBytes);
  if (reservedBytes() < before) mostBeforeTrim_ = std::max(mostBeforeTrim_, before);
}

// A destroyed pool leaves the registry here, so callers that may meet one hold it.
void MemoryPool::trimLocked(size_t keptBytes) {
  for (auto freed = bySize_.end(); freed != bySize_.begin() && freeBytes_ > keptBytes;) {
    const auto [block, lastUse] = (--freed)->second;
    if (!lastUse.isReached()) continue;
    freed = bySize_.erase(freed);
    freeBytes_ -= block->bytes;
    blocks_.erase(block);
    memory::release(*block);
  }
  if (!isDestroyed_ || !blocks_.empty()) return;
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  if (registry.pools.erase(handle_) != 0) handles.erase(handle_);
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
  return reservedBytes();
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
  for (Allocation* block : blocks_) memory::mapForPeer(*block, visitor);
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

void trimIdleMemory() {
  for (device::Device* device : device::all()) {
    for (const auto& pool : MemoryPool::allOf(*device)) pool->trim();
    GraphHeap::get().trim(*device);
  }
}

}  // namespace hipshot::pool
