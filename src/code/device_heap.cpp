#include "code/device_heap.hpp"

#include "base/utility.hpp"

namespace hipshot::code {
namespace {

constexpr size_t kBooksBytes = size_t{128} * 1024;
// free() tells a slab, and a large block from a small one, by the address's alignment.
constexpr size_t kAlignment = size_t{2} << 20;

// All zeros is a heap with no slabs yet.
void clearBooks(void* books) {
  check(hsa_amd_memory_fill(books, 0, kBooksBytes / sizeof(uint32_t)), "clear the heap");
}

}  // namespace

const void* DeviceHeap::books() {
  const std::scoped_lock lock(mutex_);
  if (!books_) {
    device::RawMemory memory = device::allocateRaw(device_.pools.coarseGrained, kBooksBytes);
    clearBooks(memory.get());
    books_ = std::move(memory);
  }
  return books_.get();
}

uint64_t DeviceHeap::lend(size_t bytes) try {
  device::RawMemory memory = device::allocateRaw(device_.pools.coarseGrained, bytes);
  if (reinterpret_cast<uint64_t>(memory.get()) % kAlignment != 0) {
    memory = device::allocateRaw(device_.pools.coarseGrained, bytes + kAlignment);
  }
  const uint64_t address = roundUp(reinterpret_cast<uint64_t>(memory.get()), kAlignment);
  const std::scoped_lock lock(mutex_);
  lent_.emplace(address, std::move(memory));
  return address;
} catch (const HsaError&) {
  return 0;
}

void DeviceHeap::takeBack(uint64_t address) {
  const std::scoped_lock lock(mutex_);
  lent_.erase(address);
}

void DeviceHeap::clear() {
  const std::scoped_lock lock(mutex_);
  if (books_) clearBooks(books_.get());
  lent_.clear();
}

}  // namespace hipshot::code
