// The handles that programs hold: a kind, a generation and a slot number, never an address. Any
// 64-bit value can be checked, and a handle stays dead however many objects follow it.

#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/error.hpp"
#include "base/fast_mutex.hpp"

namespace hipshot {

// The top byte of a handle, which no user-space address has set.
enum class HandleKind : uint8_t {
  Stream = 0x41,
  Event,
  Graph,
  Node,
  Exec,
  UserObject,
  Module,
  Function,
  Array,
  Pool,
  Context,
  Link,
  ExternalMemory,
};

// Maps handles of one kind to objects that it does not own.
//
// Threading: find() takes no lock. As everywhere in HIP, a program must not destroy an object while
//            another of its threads passes that object to a call.
// Lifetime:  for `constinit` variables. It has no destructor, so it serves static destructors too.
template <class T, class Handle, HandleKind kKind>
class HandleTable {
 public:
  // Whether it is, or could once have been, a handle of this table.
  static bool isOfKind(Handle handle) {
    return reinterpret_cast<uint64_t>(handle) >> kKindShift == static_cast<uint64_t>(kKind);
  }

  T* find(Handle handle) const {
    if (!isOfKind(handle)) return nullptr;
    const auto bits = reinterpret_cast<uint64_t>(handle);
    const Slot* page = pages_[indexOf(bits) / kPageSlots].load(std::memory_order_acquire);
    if (page == nullptr) return nullptr;
    const Slot& slot = page[bits % kPageSlots];
    if (slot.handle.load(std::memory_order_acquire) != bits) return nullptr;
    return reinterpret_cast<T*>(slot.content.load(std::memory_order_relaxed));
  }

  Handle insert(T* object) {
    const std::scoped_lock lock(lock_);
    const uint64_t index = firstFree_ != 0 ? firstFree_ - 1 : grow();
    Slot& slot = at(index);
    firstFree_ = slot.content.load(std::memory_order_relaxed);
    const uint64_t bits = (static_cast<uint64_t>(kKind) << kKindShift) |
                          slot.handle.load(std::memory_order_relaxed) | index;
    slot.content.store(reinterpret_cast<uintptr_t>(object), std::memory_order_relaxed);
    slot.handle.store(bits, std::memory_order_release);
    return reinterpret_cast<Handle>(bits);
  }

  // `handle` must be live.
  void erase(Handle handle) {
    const std::scoped_lock lock(lock_);
    eraseLocked(handle);
  }

  template <class Range, class Projection>
  void eraseAll(const Range& objects, Projection handleOf) {
    const std::scoped_lock lock(lock_);
    for (const auto& object : objects) eraseLocked(handleOf(object));
  }

 private:
  static constexpr int kGenerationShift = 28;
  static constexpr int kKindShift = 56;
  static constexpr uint64_t kSlots = uint64_t{1} << kGenerationShift;
  static constexpr uint64_t kGenerationMask = (kSlots - 1) << kGenerationShift;
  static constexpr uint64_t kPageSlots = 4096;

  // A free slot holds its next generation with no kind, which matches no handle, and as content
  // the next free slot's index plus one.
  struct Slot {
    std::atomic<uint64_t> handle;
    std::atomic<uintptr_t> content;
  };

  static uint64_t indexOf(uint64_t bits) { return bits % kSlots; }

  Slot& at(uint64_t index) {
    return pages_[index / kPageSlots].load(std::memory_order_relaxed)[index % kPageSlots];
  }

  uint64_t grow() {
    require(used_ < kSlots, hipErrorOutOfMemory, "too many live handles of one kind");
    if (used_ % kPageSlots == 0) {
      Slot* page = used_ == 0 ? firstPage_.data() : new Slot[kPageSlots]();
      pages_[used_ / kPageSlots].store(page, std::memory_order_release);
    }
    return used_++;
  }

  void eraseLocked(Handle handle) {
    const auto bits = reinterpret_cast<uint64_t>(handle);
    const uint64_t generation = (bits + kSlots) & kGenerationMask;
    Slot& slot = at(indexOf(bits));
    slot.handle.store(generation, std::memory_order_relaxed);
    if (generation == 0) return;  // Its generations are spent: the slot is never used again.
    slot.content.store(firstFree_, std::memory_order_relaxed);
    firstFree_ = indexOf(bits) + 1;
  }

  std::array<std::atomic<Slot*>, kSlots / kPageSlots> pages_{};
  FastMutex lock_;
  uint64_t used_ = 0;
  uint64_t firstFree_ = 0;
  // Clearing a page would cost a program's first call 16 page faults.
  std::array<Slot, kPageSlots> firstPage_{};
};

}  // namespace hipshot
