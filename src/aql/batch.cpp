#include "aql/batch.hpp"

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

Ref<Batch> Batch::emptyCopy(uint32_t patchCapacity) const {
  Ref<Batch> copy = create(packetCapacity_, patchCapacity);
  copy->lane = lane;
  copy->endsWave = endsWave;
  copy->pause = pause;
  return copy;
}

BatchList::~BatchList() {
  for (Batch* batch = first(); batch != nullptr;) std::exchange(batch, batch->next())->release();
}

Batch& BatchList::append(Ref<Batch> batch) {
  list_.insert(*batch);
  return *batch.leak();
}

Batch& BatchList::replace(Batch& old, Ref<Batch> successor) {
  list_.insert(*successor, &old);
  list_.remove(old);
  old.release();
  return *successor.leak();
}

}  // namespace hipshot::aql
