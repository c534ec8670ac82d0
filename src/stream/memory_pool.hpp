#pragma once

#include <map>
#include <mutex>
#include <unordered_set>

#include "memory/allocations.hpp"
#include "stream/channel.hpp"

namespace hipshot::stream {

// A device's memory for hipMallocAsync. A freed block serves its stream again at once, and others
// when that stream has got as far as the free. So no stream is ever made to wait for another.
class MemoryPool {
 public:
  // Freed memory beyond this goes back to the driver as soon as it is idle.
  static constexpr size_t kKeptBytes = size_t{64} << 20;

  explicit MemoryPool(device::Device& device) : device_(device) {}
  static MemoryPool& of(device::Device& device) { return device::stateOf<MemoryPool>(device); }

  memory::Allocation& allocate(size_t bytes, const Channel& channel);
  // The block may be in use until `lastUse`. Throws if it is free already.
  void free(memory::Allocation& block, Point lastUse);
  // Gives idle blocks back to the driver, the largest first, until no more than `keptBytes` are
  // free.
  void trim(size_t keptBytes = 0);

 private:
  struct Freed {
    memory::Allocation* block;
    Point lastUse;
  };
  using BySize = std::multimap<size_t, Freed>;

  memory::Allocation* reuse(size_t bytes, const Channel& channel);
  BySize::iterator take(BySize::iterator freed);

  device::Device& device_;
  std::mutex mutex_;
  BySize bySize_;
  std::unordered_set<const memory::Allocation*> freeBlocks_;
  size_t freeBytes_ = 0;
};

// Gives back all that the pools and graphs of every device hold without using it.
void trimIdleMemory();

// Calls `allocate`, and if memory runs out, once more after a trim.
template <class Allocate>
decltype(auto) trimmingIfShort(Allocate allocate) {
  try {
    return allocate();
  } catch (...) {
    if (currentError().code() != hipErrorOutOfMemory) throw;
  }
  trimIdleMemory();
  return allocate();
}

}  // namespace hipshot::stream
