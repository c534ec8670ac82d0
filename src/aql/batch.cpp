#include "aql/batch.hpp"

#include <algorithm>

#include "base/utility.hpp"

namespace hipshot::aql {

// One allocation holds the batch, its patches and then its packets. These are aligned by hand,
// which is several times faster than asking the allocator to.
void* Batch::operator new(size_t size, uint32_t packetCapacity, uint32_t patchCapacity) {
  return ::operator new(size + patchCapacity * sizeof(Patch) + alignof(Packet) +
                        packetCapacity * sizeof(Packet));
}

void Batch::operator delete(void* memory) { ::operator delete(memory); }

Batch::Batch(uint32_t packetCapacity, uint32_t patchCapacity)
    : patches_(reinterpret_cast<Patch*>(this + 1)),
      packetCapacity_(packetCapacity),
      patchCapacity_(patchCapacity) {
  packets_ = reinterpret_cast<Packet*>(
      roundUp(reinterpret_cast<uintptr_t>(patches_ + patchCapacity), alignof(Packet)));
}

Ref<Batch> Batch::create(uint32_t packetCapacity, uint32_t patchCapacity) {
  return Ref<Batch>::adopt(new (packetCapacity, patchCapacity)
                               Batch(packetCapacity, patchCapacity));
}

Ref<Batch> Batch::clone() const {
  Ref<Batch> copy = create(packetCapacity_, patchCapacity_);
  copy->lane = lane;
  copy->endsWave = endsWave;
  copy->pause = pause;
  copy->packetCount_ = packetCount_;
  copy->patchCount_ = patchCount_;
  std::ranges::copy(packets(), copy->packets_);
  std::ranges::copy(patches(), copy->patches_);
  return copy;
}

BatchList& BatchList::operator=(BatchList&& other) noexcept {
  std::swap(first_, other.first_);
  std::swap(last_, other.last_);
  return *this;
}

BatchList::~BatchList() {
  while (first_ != nullptr) std::exchange(first_, first_->next_)->release();
}

Batch& BatchList::append(Ref<Batch> batch) {
  Batch* added = batch.leak();
  added->previous_ = last_;
  (last_ != nullptr ? last_->next_ : first_) = added;
  last_ = added;
  return *added;
}

Batch& BatchList::replace(Batch& old, Ref<Batch> successor) {
  Batch* added = successor.leak();
  added->previous_ = old.previous_;
  added->next_ = old.next_;
  (old.previous_ != nullptr ? old.previous_->next_ : first_) = added;
  (old.next_ != nullptr ? old.next_->previous_ : last_) = added;
  old.release();
  return *added;
}

}  // namespace hipshot::aql
