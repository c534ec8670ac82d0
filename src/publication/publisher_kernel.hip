// The publisher: one workgroup that copies a graph's packets into rings, as the host otherwise
// would. All its work-items follow the script together. It needs no atomic update, so it works
// without PCIe atomics.

#include "publication/publisher_script.hpp"

#define DEVICE __attribute__((device, always_inline))

using namespace hipshot::publication::script;

namespace {

using Piece = unsigned __attribute__((ext_vector_type(4)));
constexpr Size kPiecesPerPacket = 4;

DEVICE unsigned workItem() { return __builtin_amdgcn_workitem_id_x(); }

// When it returns, the whole system can see what any work-item has written.
DEVICE void releaseAll() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "");
  __builtin_amdgcn_s_barrier();
}

template <class T>
DEVICE T load(const T* word) {
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

template <class T>
DEVICE void store(T* word, T value) {
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

// As aql::Ring does it: all is copied but the first header, which then hands over the lot,
// and the write index follows.
DEVICE void publish(const Ring ring, const void* packets, Size count) {
  const Size first = load(ring.writeIndex);
  // A script yields before it has filled half a ring, so this waits only for packets that can
  // finish while the publisher runs.
  while (first + count - load(ring.readIndex) >= ring.size) __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_s_barrier();

  const auto* from = static_cast<const Piece*>(packets);
  const auto inRing = [&](Size piece) {
    return static_cast<Piece*>(ring.slots) +
           ((first * kPiecesPerPacket + piece) & (ring.size * kPiecesPerPacket - 1));
  };
  for (Size piece = 1 + workItem(); piece < count * kPiecesPerPacket; piece += kWorkItems) {
    *inRing(piece) = from[piece];
  }
  auto* header = reinterpret_cast<unsigned*>(inRing(0));
  const auto* start = static_cast<const unsigned*>(packets);
  if (workItem() > 0 && workItem() < 4) header[workItem()] = start[workItem()];
  releaseAll();

  if (workItem() == 0) {
    store(header, start[0]);
    store(ring.writeIndex, first + count);
    store(ring.doorbell, first + count - 1);
  }
  releaseAll();
}

DEVICE const Instruction* resume(Annex& annex) {
  const Instruction* next = nullptr;
  while ((next = load(&annex.resumeAt)) == nullptr) __builtin_amdgcn_s_sleep(1);
  __builtin_amdgcn_s_barrier();
  if (workItem() == 0) store<const Instruction*>(&annex.resumeAt, nullptr);
  return next;
}

DEVICE void arm(const Instruction& instruction) {
  const auto* values = static_cast<long* const*>(instruction.address);
  for (long i = workItem(); i < instruction.count; i += kWorkItems) {
    __atomic_store_n(values[i], 1, __ATOMIC_RELAXED);
  }
}

}  // namespace

extern "C" __attribute__((global, amdgpu_flat_work_group_size(kWorkItems, kWorkItems))) void
hipshotPublish(Annex::Arguments arguments) {
  using enum Instruction::Kind;
  Annex& annex = *arguments.annex;
  for (const Instruction* next = arguments.start != nullptr ? arguments.start : resume(annex);;) {
    const Instruction now = *next++;
    switch (now.kind) {
      case Publish: publish(annex.rings[now.lane], now.address, now.count); break;
      case Yield:
        publish(annex.rings[now.lane], annex.resumePacket, 1);
        if (workItem() == 0) store(&annex.resumeAt, next);
        return;
      case Arm: arm(now); break;
      case Select: {
        const long value = load(static_cast<const unsigned*>(now.address));
        next += value < now.count ? value : now.count;
        // What is published next may change the word, so all must have read it.
        __builtin_amdgcn_s_barrier();
        break;
      }
      case Jump: next += now.count; break;
      case Stop: return;
    }
  }
}
