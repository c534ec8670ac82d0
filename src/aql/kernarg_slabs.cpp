#include "aql/kernarg_slabs.hpp"

#include <algorithm>
#include <memory>

#include "base/poller.hpp"
#include "base/utility.hpp"

namespace hipshot::aql {

KernargSlabs::Block KernargSlabs::Access::allocate(size_t bytes) {
  const size_t granules = std::max<size_t>(divideRoundingUp(bytes, kGranule), 1);
  SlabList& open = slabs_.openSlabs(granules);
  if (open.empty()) open.insert(slabs_.openSlab(granules));
  Slab& slab = *open.first();

  size_t firstGranule = 0;
  if (slab.freed.empty()) {
    firstGranule = slab.untouched++ * granules;
  } else {
    firstGranule = slab.freed.back();
    slab.freed.pop_back();
  }
  if (++slab.live == slab.capacity) {
    open.remove(slab);
    slabs_.full_.insert(slab);
  }
  return {slab, firstGranule};
}

void KernargSlabs::Access::free(Block block) noexcept {
  if (!block) return;
  Slab& slab = block.slab();
  SlabList& open = slabs_.openSlabs(slab.granulesPerBlock);
  if (slab.live == slab.capacity) {
    slabs_.full_.remove(slab);
    open.insert(slab);
  }
  if (--slab.live == 0) {
    open.remove(slab);
    slabs_.retire(slab);
  } else {
    slab.freed.push_back(block.granule_);
  }
}

KernargSlabs::~KernargSlabs() {
  while (Slab* slab = spare_.first()) {
    spare_.remove(*slab);
    discard(*slab);
  }
}

// None that has gone unused is kept, since each would keep a whole block of ROCr's from the driver.
// Returns whether it is done.
bool KernargSlabs::trim() noexcept {
  const std::scoped_lock lock(lock_);
  for (; untouchedSpares_ != 0; --untouchedSpares_) {
    Slab& slab = *spare_.first();
    spare_.remove(slab);
    discard(slab);
  }
  untouchedSpares_ = spare_.size();
  isTrimming_ = !spare_.empty();
  return !isTrimming_;
}

KernargSlabs::Slab& KernargSlabs::openSlab(size_t granules) {
  const size_t blockBytes = granules * kGranule;
  const size_t capacity = std::max<size_t>(kUsableBytes / blockBytes, 1);
  Slab* slab = spare_.first();
  if (slab != nullptr && !isOversized(granules)) {
    slab->freed.clear();
    slab->freed.reserve(capacity);
    spare_.remove(*slab);
    untouchedSpares_ = std::min(untouchedSpares_, spare_.size());
  } else {
    auto fresh = std::make_unique<Slab>();
    fresh->freed.reserve(capacity);
    fresh->memory =
        static_cast<std::byte*>(source_.allocate(std::max(kSlabBytes, blockBytes + kGranule)));
    slab = fresh.release();
  }
  slab->granulesPerBlock = granules;
  slab->capacity = static_cast<uint32_t>(capacity);
  slab->untouched = 0;
  return *slab;
}

void KernargSlabs::retire(Slab& slab) noexcept {
  if (spare_.size() < kMaxSpareSlabs && !isOversized(slab.granulesPerBlock)) {
    spare_.insert(slab, spare_.first());
    if (source_.lastsForGood && spare_.size() > kSpareSlabsWorthTrimming && !isTrimming_) {
      isTrimming_ = tidyUntil([this] { return trim(); });
    }
  } else {
    discard(slab);
  }
}

void KernargSlabs::discard(Slab& slab) const noexcept {
  source_.free(slab.memory);
  delete &slab;
}

}  // namespace hipshot::aql
