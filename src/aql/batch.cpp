#include "aql/batch.hpp"

#include <algorithm>

#include "base/recycler.hpp"
#include "base/utility.hpp"

namespace hipshot::aql {
namespace {

// One allocation holds the batch, its patches and then its packets. These are aligned by hand,
// which is several times faster than asking the allocator to.
size_t bytesFor(size_t packets, size_t patches) {
  return sizeof(Batch) + patches * sizeof(Patch) + alignof(Packet) + packets * sizeof(Packet);
}

}  // namespace

void Batch::operator delete(Batch* batch, std::destroying_delete_t /*tag*/) {
  const size_t bytes = batch->bytes();
  batch->~Batch();
  recycler::free(batch, bytes);
}

Batch::Batch(uint32_t packetCapacity, uint32_t patchCapacity)
    : patches_(reinterpret_cast<Patch*>(this + 1)),
      packetCapacity_(packetCapacity),
      patchCapacity_(patchCapacity) {
  packets_ = reinterpret_cast<Packet*>(
      roundUp(reinterpret_cast<uintptr_t>(patches_ + patchCapacity), alignof(Packet)));
}

Ref<Batch> Batch::create(uint32_t packetCapacity, uint32_t patchCapacity) {
  void* memory = recycler::allocate(bytesFor(packetCapacity, patchCapacity));
  return Ref<Batch>::adopt(new (memory) Batch(packetCapacity, patchCapacity));
}

size_t Batch::bytes() const { return bytesFor(packetCapacity_, patchCapacity_); }

Ref<Batch> Batch::clone() const {
  Ref<Batch> copy = create(packetCapacity_, patchCapacity_);
  std::ranges::copy(packets(), copy->packets_);
  std::ranges::copy(patches(), copy->patches_);
  copy->packetCount_ = packetCount_;
  copy->patchCount_ = patchCount_;
  copy->lane = lane;
  copy->endsStage = endsStage;
  copy->role = role;
  copy->subject = subject;
  return copy;
}

void Batch::insert(uint32_t position, const Packet& packet) {
  assert(packetCount_ < packetCapacity_);
  std::copy_backward(packets_ + position, packets_ + packetCount_, packets_ + packetCount_ + 1);
  packets_[position] = packet;
  ++packetCount_;
  movePatches(position, 1);
}

void Batch::erase(uint32_t position) {
  std::copy(packets_ + position + 1, packets_ + packetCount_, packets_ + position);
  --packetCount_;
  movePatches(position, -1);
}

void Batch::movePatches(uint32_t firstPacket, int packets) {
  for (Patch& patch : std::span(patches_, patchCount_)) {
    if (patch.word / Packet::kWords >= firstPacket) patch.word += packets * int{Packet::kWords};
  }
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
