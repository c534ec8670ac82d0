// Host memory for the arrays of graphs. malloc hands large blocks, and the top of its heap, back to
// the system at once, so a program that keeps making and destroying graphs would spend most of that
// time in page faults. Here up to kMaxBytes of freed blocks wait to be used again.

#pragma once

#include <cstddef>
#include <vector>

namespace hipshot::recycler {

inline constexpr size_t kMaxBytes = size_t{64} << 20;

// Aligned as by operator new. Any thread may call them.
void* allocate(size_t bytes);
void free(void* block, size_t bytes) noexcept;

template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}

  // NOLINTBEGIN(bugprone-sizeof-expression): T may well be a pointer.
  T* allocate(size_t count) { return static_cast<T*>(recycler::allocate(count * sizeof(T))); }
  void deallocate(T* items, size_t count) noexcept {
    recycler::free(static_cast<void*>(items), count * sizeof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)

  bool operator==(const Allocator&) const = default;
};

}  // namespace hipshot::recycler

namespace hipshot {

// A vector that grows with a graph.
template <class T>
using GraphVector = std::vector<T, recycler::Allocator<T>>;

}  // namespace hipshot
