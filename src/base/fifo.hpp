#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <utility>
#include <vector>

namespace hipshot {

// A first-in, first-out queue in one circular array. Unlike std::deque, it allocates nothing while
// it is unused or in a steady state, and room can be made ahead so that a push cannot fail.
template <class T>
class Fifo {
 public:
  // Each item may take this much while the array grows.
  static constexpr size_t kMostBytesPerItem = 3 * sizeof(T);

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  // Counted from the oldest.
  T& operator[](size_t position) { return slots_[(head_ + position) & (capacity_ - 1)]; }
  T& front() { return slots_[head_]; }
  T& back() { return (*this)[size_ - 1]; }

  void makeRoomFor(size_t more) {
    if (size_ + more > capacity_) [[unlikely]] {
      grow(std::bit_ceil(size_ + more));
    }
  }

  // There must be room.
  void push(T item) noexcept {
    assert(size_ < capacity_);
    (*this)[size_++] = std::move(item);
  }

  T pop() noexcept {
    T item = std::exchange(front(), T{});
    head_ = (head_ + 1) & (capacity_ - 1);
    --size_;
    return item;
  }

  // Frees the array if it is empty and large. Room has to be made again afterwards.
  void shrink() noexcept {
    if (empty() && capacity_ * sizeof(T) > kKeptBytes) *this = {};
  }

 private:
  static constexpr size_t kKeptBytes = 16384;

  void grow(size_t capacity) {
    std::vector<T> slots(capacity);
    for (size_t position = 0; position < size_; ++position) {
      slots[position] = std::move((*this)[position]);
    }
    slots_ = std::move(slots);
    capacity_ = capacity;
    head_ = 0;
  }

  std::vector<T> slots_;
  size_t capacity_ = 0;  // zero or a power of two
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace hipshot
