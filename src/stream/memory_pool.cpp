#include "stream/memory_pool.hpp"

#include "memory/allocator.hpp"
#include "stream/graph_heap.hpp"

namespace hipshot::stream {

memory::Allocation& MemoryPool::allocate(size_t bytes, const Channel& channel) {
  if (memory::Allocation* block = reuse(bytes, channel)) return *block;
  return trimmingIfShort([&]() -> memory::Allocation& {
    return memory::allocateOnDevice(memory::Kind::StreamOrdered, device_, bytes);
  });
}

// Takes a block at most a quarter too large. The search is bounded, since other streams may have
// freed any number that are still in use.
memory::Allocation* MemoryPool::reuse(size_t bytes, const Channel& channel) {
  constexpr int kCandidates = 64;
  const std::scoped_lock lock(mutex_);
  auto freed = bySize_.lower_bound(bytes);
  for (int i = 0; i < kCandidates && freed != bySize_.end() && freed->first - bytes <= bytes / 4;
       ++i, ++freed) {
    const auto [block, lastUse] = freed->second;
    if (lastUse.channel == &channel || lastUse.isReached()) {
      take(freed);
      return block;
    }
  }
  return nullptr;
}

MemoryPool::BySize::iterator MemoryPool::take(BySize::iterator freed) {
  freeBlocks_.erase(freed->second.block);
  freeBytes_ -= freed->first;
  return bySize_.erase(freed);
}

void MemoryPool::free(memory::Allocation& block, Point lastUse) {
  {
    const std::scoped_lock lock(mutex_);
    require(freeBlocks_.insert(&block).second, "that memory is free already");
    bySize_.emplace(block.bytes, Freed{&block, lastUse});
    freeBytes_ += block.bytes;
    if (freeBytes_ <= kKeptBytes) return;
  }
  if (lastUse.isReached()) return trim(kKeptBytes);
  lastUse.channel->afterReaching(lastUse.ticket, [this] { trim(kKeptBytes); });
}

void MemoryPool::trim(size_t keptBytes) {
  const std::scoped_lock lock(mutex_);
  for (auto freed = bySize_.end(); freed != bySize_.begin() && freeBytes_ > keptBytes;) {
    const auto [block, lastUse] = (--freed)->second;
    if (!lastUse.isReached()) continue;
    freed = take(freed);
    memory::release(*block);
  }
}

void trimIdleMemory() {
  for (device::Device* device : device::all()) {
    MemoryPool::of(*device).trim();
    GraphHeap::get().trim(*device);
  }
}

}  // namespace hipshot::stream
