#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "channel/channel.hpp"
#include "memory/allocations.hpp"

namespace hipshot::pool {

// Memory for hipMallocAsync. A freed block serves its stream again at once, and others when they
// wait for the free or it has been reached. So no stream is ever made to wait for another.
//
// Lifetime:  a destroyed pool lasts until its last block has gone back to the driver.
// Threading: any thread may call it.
class MemoryPool : public std::enable_shared_from_this<MemoryPool> {
 public:
  // Whatever its release threshold, a pool keeps this much freed memory until someone looks at the
  // memory in use or runs short. More than both goes back to the driver soon after it is idle.
  static constexpr size_t kKeptBytes = size_t{64} << 20;

  // `properties` are valid.
  static MemoryPool& create(const hipMemPoolProps& properties);
  // Throws unless the program may use the handle.
  static MemoryPool& at(hipMemPool_t handle);
  static MemoryPool& holding(const memory::Allocation& block);
  static MemoryPool& defaultOf(device::Device& device);
  // The pool that hipMallocAsync uses.
  static MemoryPool& currentOf(device::Device& device);
  // Destroyed ones included.
  static std::vector<std::shared_ptr<MemoryPool>> allOf(const device::Device& device);

  void makeCurrent();
  void destroy();

  hipMemPool_t handle() const { return handle_; }
  device::Device& device() const { return device_; }
  const hipMemPoolProps& properties() const { return properties_; }

  memory::Allocation& allocate(size_t bytes, channel::Channel& channel);
  // The block may be in use until `lastUse`. Throws if it is free already.
  void free(memory::Allocation& block, channel::Point lastUse);
  // Frees every block, on an idle device.
  void freeAll();

  // Gives idle blocks back to the driver, the largest first, until no more than `keptBytes` are
  // free.
  void trim(size_t keptBytes = 0);
  // The same for hipMemPoolTrimTo. AMD's tests require that this makes no room under `maxSize`.
  void trimOnRequest(size_t keptBytes);
  void trimToThreshold() { trim(attribute(hipMemPoolAttrReleaseThreshold)); }

  uint64_t attribute(hipMemPoolAttr attribute);
  void setAttribute(hipMemPoolAttr attribute, uint64_t value);

  // `visitor` can reach the pool's device. Blocks that have been mapped for it stay so.
  void setAccess(const device::Device& visitor, hipMemAccessFlags flags);
  hipMemAccessFlags accessOf(const device::Device& device);
  // The other GPUs that have access.
  device::DeviceSet visitors();

 private:
  struct Freed {
    memory::Allocation* block;
    channel::Point lastUse;
  };
  using BySize = std::multimap<size_t, Freed>;

  explicit MemoryPool(const hipMemPoolProps& properties);

  void trimSoon();

  // These need the lock.
  memory::Allocation* reuse(size_t bytes, channel::Channel& channel);
  memory::Allocation& grow(size_t bytes);
  void trimLocked(size_t keptBytes);
  size_t keptBytes() const;
  size_t reservedBytes() const { return usedBytes_ + freeBytes_; }
  uint64_t& settingOf(hipMemPoolAttr attribute);

  const hipMemPoolProps properties_;
  device::Device& device_;
  hipMemPool_t handle_ = nullptr;
  std::atomic<bool> isDestroyed_ = false;
  std::atomic<bool> isTrimDue_ = false;

  std::mutex mutex_;
  std::unordered_set<memory::Allocation*> blocks_;
  BySize bySize_;  // the free ones
  size_t usedBytes_ = 0;
  size_t freeBytes_ = 0;
  size_t mostBeforeTrim_ = 0;  // that it held at a trimOnRequest(), since reservedHigh_ was reset
  uint64_t usedHigh_ = 0;
  uint64_t reservedHigh_ = 0;
  uint64_t releaseThreshold_ = 0;
  uint64_t followsEvents_ = 1;
  uint64_t isOpportunistic_ = 1;
  uint64_t mayAddDependencies_ = 1;  // a permission that it never uses
  std::map<const device::Device*, hipMemAccessFlags> visitors_;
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

}  // namespace hipshot::pool
