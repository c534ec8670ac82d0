// The memory of allocation nodes. A node's address is fixed when the node is made. Physical memory
// is mapped there by the first launch, and stays until a trim or the end of the buffer, so that
// allocating and freeing in later launches is only bookkeeping.
//
// Threading: the heap's lock guards it, its arenas and all that changes in its buffers.

#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "base/utility.hpp"
#include "channel/timeline.hpp"
#include "memory/allocations.hpp"
#include "memory/virtual_memory.hpp"

namespace hipshot::pool {

// Physical memory comes in a few sizes, so that one buffer's can serve another.
struct PieceKind {
  device::Device* device;
  size_t bytes;

  auto operator<=>(const PieceKind&) const = default;
};

// The memory that graphs first launched on one channel share for the buffers that they both
// allocate and free. Their launches run one after another, wherever they are made.
struct Arena {
  std::map<PieceKind, std::vector<std::weak_ptr<memory::PhysicalMemory>>> pieces;
  channel::Point lastUse;
};

// What an allocation node allocates.
//
// Lifetime: nodes and execs hold references, and it holds one itself from a launch that leaves it
//           allocated until it is freed.
class GraphBuffer : public RefCounted<GraphBuffer> {
 public:
  // `params` are valid. `peers` may use it besides its own device.
  GraphBuffer(const hipMemAllocNodeParams& params, device::DeviceSet peers);
  ~GraphBuffer();

  // Under the heap's lock, so that at() never finds a buffer that is being destroyed.
  void release() const;

  // Throws unless a buffer starts at `address`.
  static Ref<GraphBuffer> at(const void* address);

  const hipMemAllocNodeParams& params() const { return params_; }
  device::Device& device() const { return *entry_->device; }
  // What map() takes, in order.
  const std::vector<PieceKind>& pieceKinds() const { return pieceKinds_; }

  bool isMapped() const { return range_.isMapped(); }
  void map(const memory::AddressRange::Pieces& pieces);
  void unmapIfIdle();

  // A mapped buffer that its own graph frees is in use as long as its arena is.
  const std::shared_ptr<Arena>& arena() const { return arena_; }
  void joinArena(std::shared_ptr<Arena> arena) { arena_ = std::move(arena); }

  // These are for a buffer that outlives its launches.
  bool isAllocated() const { return static_cast<bool>(whileAllocated_); }
  const channel::Point& lastUse() const { return lastUse_; }
  void markAllocated(const channel::Point& launch);
  // The caller keeps a reference until `lastUse`.
  void markFreed(const channel::Point& lastUse);

  // The graphs that have a node for it.
  hipGraph_t allocatingGraph = nullptr;
  std::vector<hipGraph_t> freeingGraphs;

 private:
  hipMemAllocNodeParams params_;
  const std::vector<PieceKind> pieceKinds_;
  memory::AddressRange range_;
  memory::Allocation* entry_ = nullptr;
  std::shared_ptr<Arena> arena_;
  Ref<GraphBuffer> whileAllocated_;
  channel::Point lastUse_;
};

class GraphHeap {
 public:
  struct Gauge {
    size_t current = 0;
    size_t high = 0;
  };

  struct Usage {
    Gauge used;      // mapped for some buffer
    Gauge reserved;  // that, and what is kept for later buffers
  };

  // Recursive, since dropping a buffer or a piece takes it too.
  class Mutex {
   public:
    void lock() {
      mutex_.lock();
      ++depth_;
    }
    void unlock() {
      --depth_;
      mutex_.unlock();
    }
    // Fails if this thread holds it already, or another goes on holding it.
    bool tryLockAnew();

   private:
    std::recursive_timed_mutex mutex_;
    size_t depth_ = 0;
  };

  GraphHeap();

  static GraphHeap& get() { return immortal<GraphHeap>(); }

  [[nodiscard]] std::unique_lock<Mutex> lock() { return std::unique_lock(mutex_); }

  // These need the lock.
  Usage& usageOf(const device::Device& device) { return usage_[device.ordinal]; }
  std::shared_ptr<Arena> arenaOf(const channel::Timeline& channel);
  // Advances whenever a buffer may have lost its memory.
  uint64_t trims() const { return trims_; }
  // One that nothing else maps. It returns to the heap with its last owner.
  std::shared_ptr<memory::PhysicalMemory> takePiece(PieceKind kind);
  std::shared_ptr<memory::PhysicalMemory> sharedPiece(Arena& arena, PieceKind kind, size_t index);
  // Calls `mapAll`, which maps the buffers of one launch. A trim on the way would take back those
  // that it has mapped so far. So if memory runs out, the heap is trimmed and it starts over.
  void mapTogether(const std::function<void()>& mapAll);

  // Frees the buffer that a launch left allocated at `address`, and that is in use until `lastUse`.
  void free(const void* address, channel::Point lastUse);
  // The same for all of an idle device's, with a trim.
  void freeAllOf(device::Device& device);
  // Gives back the memory of all buffers that are neither allocated nor in use.
  void trim(device::Device& device);

 private:
  friend GraphBuffer;

  void trimForShortage();

  Mutex mutex_;
  std::map<const void*, GraphBuffer*> buffers_;
  std::map<const channel::Timeline*, std::weak_ptr<Arena>> arenas_;
  std::multimap<PieceKind, std::unique_ptr<memory::PhysicalMemory>> idle_;
  std::array<Usage, device::Device::kMaxDevices> usage_;
  uint64_t trims_ = 0;
};

}  // namespace hipshot::pool
