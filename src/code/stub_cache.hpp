#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <vector>

namespace hipshot::code {

class Kernel;

// The kernels of one GPU that have been used, by host stub: an open-addressed hash table.
//
// Threading: find() takes no lock. The callers of store() take turns.
// Lifetime:  for `constinit` variables. A reader may still be in a table that has been outgrown, so
//            none is ever freed; together they are smaller than the newest.
class StubCache {
 public:
  const Kernel* find(const void* stub) const {
    const Table* table = table_.load(std::memory_order_acquire);
    return table == nullptr ? nullptr : table->find(stub);
  }

  // A null kernel makes the stub unknown again.
  void store(const void* stub, const Kernel* kernel) {
    Table* table = table_.load(std::memory_order_relaxed);
    if (table == nullptr || table->used * kSlotsPerStub > table->mask) {
      table = new Table(table);
      table_.store(table, std::memory_order_release);
    }
    table->store(stub, kernel);
  }

 private:
  static constexpr size_t kFirstSlots = 256;
  static constexpr size_t kSlotsPerStub = 4;

  // A slot keeps its stub for good.
  struct Slot {
    std::atomic<const void*> stub;
    std::atomic<const Kernel*> kernel;
  };

  struct Table {
    explicit Table(const Table* older)
        : slots(older == nullptr ? kFirstSlots : 2 * older->slots.size()),
          mask(slots.size() - 1),
          older(older) {
      if (older == nullptr) return;
      for (const Slot& slot : older->slots) {
        if (const Kernel* kernel = slot.kernel) store(slot.stub, kernel);
      }
    }

    size_t homeOf(const void* stub) const {
      constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
      return (reinterpret_cast<uint64_t>(stub) * kGoldenRatio >> 32) & mask;
    }

    const Kernel* find(const void* stub) const {
      for (size_t i = homeOf(stub);; i = (i + 1) & mask) {
        const void* occupant = slots[i].stub.load(std::memory_order_acquire);
        if (occupant == nullptr) return nullptr;
        if (occupant == stub) return slots[i].kernel.load(std::memory_order_acquire);
      }
    }

    void store(const void* stub, const Kernel* kernel) {
      size_t i = homeOf(stub);
      while (slots[i].stub != nullptr && slots[i].stub != stub) i = (i + 1) & mask;
      slots[i].kernel = kernel;
      if (slots[i].stub.exchange(stub) == nullptr) ++used;
    }

    std::vector<Slot> slots;
    size_t mask;
    size_t used = 0;
    const Table* older;
  };

  std::atomic<Table*> table_ = nullptr;
};

}  // namespace hipshot::code
