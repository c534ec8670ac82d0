#pragma once

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/recycler.hpp"

namespace hipshot::graph {

// Stable storage for one graph's nodes or edges: a few allocations, however many there are, and
// none for the first few.
template <class T>
class Pool {
 public:
  Pool() = default;
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  // Destroys no objects.
  ~Pool() {
    while (Cell* chunk = newestChunk_) {
      newestChunk_ = chunk->header.older;
      recycler::free(chunk, chunk->header.cells * sizeof(Cell));
    }
  }

  // Makes sure that that many calls of create() cannot fail.
  void reserve(size_t count) {
    while (freeCount_ + (end_ - unused_) < count) grow();
  }

  T& create() {
    reserve(1);
    Cell* cell = unused_;
    if (firstFree_ != nullptr) {
      cell = std::exchange(firstFree_, firstFree_->next);
      --freeCount_;
      ASAN_UNPOISON_MEMORY_REGION(cell, sizeof(Cell));
    } else {
      ++unused_;
    }
    return *new (cell) T;
  }

  void destroy(T& object) {
    object.~T();
    release(reinterpret_cast<Cell*>(&object));
  }

 private:
  static constexpr size_t kOwnCells = 8;
  static constexpr size_t kMaxChunkCells = 512;

  union Cell {
    Cell* next;  // of a free cell
    struct {
      Cell* older;
      size_t cells;
    } header;  // a chunk's first cell
    alignas(T) std::byte storage[sizeof(T)];
  };

  void release(Cell* cell) {
    cell->next = std::exchange(firstFree_, cell);
    ++freeCount_;
    ASAN_POISON_MEMORY_REGION(&cell->next + 1, sizeof(Cell) - sizeof(void*));
  }

  void grow() {
    auto* chunk = static_cast<Cell*>(recycler::allocate(nextChunkCells_ * sizeof(Cell)));
    while (unused_ != end_) release(unused_++);
    chunk->header = {std::exchange(newestChunk_, chunk), nextChunkCells_};
    unused_ = chunk + 1;
    end_ = chunk + nextChunkCells_;
    nextChunkCells_ = std::min(nextChunkCells_ * 4, kMaxChunkCells);
  }

  std::array<Cell, kOwnCells> ownCells_;
  Cell* newestChunk_ = nullptr;
  Cell* unused_ = ownCells_.data();
  Cell* end_ = ownCells_.data() + kOwnCells;
  Cell* firstFree_ = nullptr;
  size_t freeCount_ = 0;
  size_t nextChunkCells_ = 4 * kOwnCells;
};

}  // namespace hipshot::graph
