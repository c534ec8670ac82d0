#pragma once

#include <bit>

#include "aql/kernarg_slabs.hpp"
#include "channel/retire_queue.hpp"

namespace hipshot::channel {

// Memory for what one channel's eager dispatches read. It fills one chunk after another. A full
// chunk is freed by the channel's next ticket, which the first packet to use the new one must
// carry.
//
// Threading: its channel's lock guards it.
class KernargArena {
 public:
  // A GPU's cache line. A block must not share one with a block that is written later.
  static constexpr size_t kLeastAlignment = 128;

  KernargArena(aql::KernargSlabs& slabs, const Timeline& timeline, RunAhead& runAhead)
      : slabs_(slabs), timeline_(timeline), full_(&runAhead) {}

  // The block is aligned to the largest power of two, up to a page, that divides `bytes`.
  std::byte* allocate(size_t bytes) {
    const size_t alignment =
        std::max(size_t{1} << std::countr_zero(bytes | kPageBytes), kLeastAlignment);
    const size_t padding = -reinterpret_cast<uintptr_t>(cursor_) & (alignment - 1);
    if (padding + bytes < static_cast<size_t>(end_ - cursor_)) [[likely]] {
      return std::exchange(cursor_, cursor_ + padding + bytes) + padding;
    }
    return allocateInNewChunk(bytes);
  }

  // Whether it has begun a chunk since it was last asked. The GPU may have an old use of that in
  // its caches.
  bool takeNewChunk() { return std::exchange(hasNewChunk_, false); }

  bool hasFullChunks() const { return !full_.empty(); }

  void reclaim() noexcept { full_.reclaim(timeline_); }
  void shrink() noexcept { full_.shrink(); }
  // For an idle channel that will get no more work.
  void release() noexcept {
    full_.reclaimAll();
    chunk_ = {};
    cursor_ = end_ = nullptr;
  }

 private:
  static constexpr size_t kPageBytes = 4096;

  std::byte* allocateInNewChunk(size_t bytes);

  std::byte* cursor_ = nullptr;
  std::byte* end_ = nullptr;
  bool hasNewChunk_ = false;
  aql::KernargSlabs& slabs_;
  const Timeline& timeline_;
  aql::KernargSlabs::OwnedBlock chunk_;
  RetireQueue<aql::KernargSlabs::OwnedBlock> full_;
};

}  // namespace hipshot::channel
