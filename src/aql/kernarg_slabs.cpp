#include "aql/kernarg_slabs.hpp"

#include <algorithm>
#include <memory>

#include "base/utility.hpp"

namespace hipshot::aql {

KernargSlabs::Block KernargSlabs::Access::allocate(size_t bytes) {
  const size_t granules = std::max<size_t>(divideRoundingUp(bytes, kGranule), 1);
  Slab*& open = slabs_.openSlabs(granules);
  if (open == nullptr) link(open, slabs_.openSlab(granules));
  Slab* slab = open;

  size_t firstGranule = 0;
  if (slab->freed.empty()) {
    firstGranule = slab->untouched++ * granules;
  } else {
    firstGranule = slab->freed.back();
    slab->freed.pop_back();
  }
  if (++slab->live == slab->capacity) unlink(open, slab);
  return {slab->memory + firstGranule * kGranule, slab};
}

void KernargSlabs::Access::free(Block block) noexcept {
  Slab* slab = block.slab;
  if (slab == nullptr) return;
  Slab*& open = slabs_.openSlabs(slab->granulesPerBlock);
  if (slab->live == slab->capacity) link(open, slab);
  if (--slab->live == 0) {
    unlink(open, slab);
    slabs_.retire(slab);
  } else {
    slab->freed.push_back(static_cast<uint16_t>((block.address - slab->memory) / kGranule));
  }
}

KernargSlabs::~KernargSlabs() {
  while (Slab* slab = spare_) {
    spare_ = slab->next;
    source_.free(slab->memory);
    delete slab;
  }
}

KernargSlabs::Slab* KernargSlabs::openSlab(size_t granules) {
  const size_t blockBytes = granules * kGranule;
  const size_t capacity = std::max<size_t>(kUsableBytes / blockBytes, 1);
  Slab* slab = spare_;
  if (slab != nullptr && !isOversized(granules)) {
    slab->freed.clear();
    slab->freed.reserve(capacity);
    unlink(spare_, slab);
    --spareCount_;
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
  return slab;
}

void KernargSlabs::retire(Slab* slab) noexcept {
  if (spareCount_ < kMaxSpareSlabs && !isOversized(slab->granulesPerBlock)) {
    link(spare_, slab);
    ++spareCount_;
  } else {
    source_.free(slab->memory);
    delete slab;
  }
}

void KernargSlabs::link(Slab*& list, Slab* slab) {
  slab->previous = nullptr;
  slab->next = list;
  if (list != nullptr) list->previous = slab;
  list = slab;
}

void KernargSlabs::unlink(Slab*& list, Slab* slab) {
  (slab->previous != nullptr ? slab->previous->next : list) = slab->next;
  if (slab->next != nullptr) slab->next->previous = slab->previous;
}

}  // namespace hipshot::aql
