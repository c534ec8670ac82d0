#include "base/recycler.hpp"

#include <sanitizer/asan_interface.h>

#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "base/fast_mutex.hpp"

namespace hipshot::recycler {
namespace {

constexpr size_t kMinBytes = 1024;  // malloc's per-thread cache serves those up to this size
constexpr int kStepBits = 4;        // sixteen sizes to an octave, so a block wastes 6% at most

struct SizeClass {
  explicit constexpr SizeClass(size_t wanted) {
    const int shift =
        std::numeric_limits<size_t>::digits - std::countl_zero(wanted - 1) - 1 - kStepBits;
    const size_t steps = ((wanted - 1) >> shift) + 1;
    bytes = steps << shift;
    index = (static_cast<size_t>(shift) << kStepBits) + steps;
  }

  size_t bytes;
  size_t index;
};

struct FreeBlock {
  FreeBlock* next;
};

constinit FastMutex lock;
constinit std::array<FreeBlock*, SizeClass(kMaxBytes).index + 1> freeBlocks{};
constinit size_t heldBytes = 0;

bool isRecycled(size_t bytes) { return bytes > kMinBytes && bytes <= kMaxBytes; }

}  // namespace

void* allocate(size_t bytes) {
  if (!isRecycled(bytes)) return ::operator new(bytes);
  const SizeClass size(bytes);
  {
    const std::scoped_lock hold(lock);
    if (FreeBlock*& first = freeBlocks[size.index]) {
      ASAN_UNPOISON_MEMORY_REGION(first, size.bytes);
      heldBytes -= size.bytes;
      return std::exchange(first, first->next);
    }
  }
  return ::operator new(size.bytes);
}

void free(void* block, size_t bytes) noexcept {
  if (isRecycled(bytes)) {
    const SizeClass size(bytes);
    const std::scoped_lock hold(lock);
    if (heldBytes + size.bytes <= kMaxBytes) {
      heldBytes += size.bytes;
      freeBlocks[size.index] = new (block) FreeBlock{freeBlocks[size.index]};
      // The link stays readable, for the leak checker to follow.
      ASAN_POISON_MEMORY_REGION(freeBlocks[size.index] + 1, size.bytes - sizeof(FreeBlock));
      return;
    }
  }
  ::operator delete(block);
}

}  // namespace hipshot::recycler
