#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "channel/channel.hpp"
#include "memory/allocations.hpp"
#include "pool/ranges.hpp"

namespace hipshot::pool {

// Memory for hipMallocAsync. It takes segments from the driver, and cuts blocks from them. A freed
// block serves its stream again at once, and others when they wait for the free or it has been
// reached. Only when memory runs out is a stream made to wait for another, or the caller for the
// GPU.
//
// Lifetime:  a destroyed pool lasts until its last segment has gone back to the driver.
// Threading: any thread may call it. Its lock is never held over an allocation from the driver, a
//            wait or a call of a channel, so a trim may take it under any other lock.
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

  // The caller holds no lock, since it may wait for pending frees.
  memory::Allocation& allocate(size_t bytes, channel::Channel& channel);
  // The block may be in use until `lastUse`. It leaves the table of allocations at once.
  void free(const memory::Allocation& block, const channel::Point& lastUse);
  // Frees every block, on an idle device.
  void freeAll();

  // Gives idle segments back to the driver, the largest first, until no more than `keptBytes` are
  // free.
  void trim(size_t keptBytes = 0);
  // The same for hipMemPoolTrimTo. AMD's tests require that this makes no room under `maxSize`.
  void trimOnRequest(size_t keptBytes);
  void trimToThreshold() { trim(attribute(hipMemPoolAttrReleaseThreshold)); }

  uint64_t attribute(hipMemPoolAttr attribute);
  void setAttribute(hipMemPoolAttr attribute, uint64_t value);

  // `visitor` can reach the pool's device. Segments that have been mapped for it stay so.
  void setAccess(const device::Device& visitor, hipMemAccessFlags flags);
  hipMemAccessFlags accessOf(const device::Device& device);
  // The other GPUs that have access.
  device::DeviceSet visitors();

 private:
  struct Segment {
    Segment(device::RawMemory raw, device::Device& device, size_t bytes);
    Ranges::Segment span() const { return {allocation.address, allocation.bytes}; }

    device::RawMemory memory;
    memory::Allocation allocation;
    size_t blocks = 0;
  };

  explicit MemoryPool(const hipMemPoolProps& properties);

  // The ways to find a block, in the order in which they are tried. Each returns null if it cannot.
  memory::Allocation* reuse(size_t bytes, size_t largestSegment, channel::Channel& channel);
  memory::Allocation* grow(size_t bytes, const channel::Channel& channel);
  memory::Allocation* reuseAfterAnotherStream(size_t bytes, channel::Channel& channel);
  // Waits for one more pending free on the device. Returns false if none could help.
  bool awaitFree(size_t bytes, const channel::Channel& channel);

  // For each stream that has a pending range for the request, the free of that range.
  std::vector<channel::Point> pendingFits(Ranges::Request request);
  // The caller's stream is ordered after `point`.
  memory::Allocation* reuseUpTo(const channel::Point& point, size_t bytes, size_t largestSegment);
  memory::Allocation* cutFromNewSegment(size_t bytes, size_t segmentBytes);

  // These lose nothing but time if they fail: the memory goes back with the next trim.
  void trimSoon() noexcept;
  void trimAsFreesAreReached() noexcept;

  // These need the lock.
  memory::Allocation* cut(const std::optional<Ranges::Fit>& fit, size_t bytes);
  void freeLocked(const memory::Allocation& block, const channel::Point& lastUse);
  void retireReachedFrees();
  std::vector<channel::Point> oldestPendingFrees() const;
  void trimLocked(size_t keptBytes);
  bool hasRoomFor(size_t bytes) const;
  size_t keptBytes() const;
  size_t freeBytes() const { return reservedBytes_ - takenBytes_; }
  bool keepsTooMuch() const { return emptySegments_ != 0 && freeBytes() > keptBytes(); }
  uint64_t& settingOf(hipMemPoolAttr attribute);

  const hipMemPoolProps properties_;
  device::Device& device_;
  hipMemPool_t handle_ = nullptr;
  std::atomic<bool> isDestroyed_ = false;
  std::atomic<bool> isTrimDue_ = false;

  std::mutex mutex_;
  std::map<std::byte*, Segment> segments_;
  Ranges ranges_;
  // Keeps alive those that the ranges name as streams.
  std::map<Ranges::Stream, Ref<channel::Timeline>> pendingTimelines_;
  static constexpr size_t kFewTimelines = 16;
  size_t retireAtTimelines_ = kFewTimelines;
  size_t emptySegments_ = 0;   // those without a block
  size_t reservedBytes_ = 0;   // in segments
  size_t takenBytes_ = 0;      // in blocks, with their padding
  size_t usedBytes_ = 0;       // as the program asked for them
  size_t mostBeforeTrim_ = 0;  // that it held at a trimOnRequest(), since reservedHigh_ was reset
  uint64_t usedHigh_ = 0;
  uint64_t reservedHigh_ = 0;
  uint64_t releaseThreshold_ = 0;
  uint64_t followsEvents_ = 1;
  uint64_t isOpportunistic_ = 1;
  uint64_t mayAddDependencies_ = 1;
  std::map<const device::Device*, hipMemAccessFlags> visitors_;
};

}  // namespace hipshot::pool
