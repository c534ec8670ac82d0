#pragma once

#include "base/fifo.hpp"
#include "channel/run_ahead.hpp"
#include "channel/timeline.hpp"

namespace hipshot::channel {

// Things that the GPU may be using, each until a ticket of one timeline is reached.
//
// Invariant: the tickets never fall from one item to the next.
// Threading: its owner locks.
template <class T>
class RetireQueue {
 public:
  struct Destroy {
    void operator()(const T& /*item*/) const {}
  };

  // What it holds is charged to `runAhead`, unless that is null.
  explicit RetireQueue(RunAhead* runAhead = nullptr) : runAhead_(runAhead) {}

  bool empty() const { return entries_.empty(); }
  size_t size() const { return entries_.size(); }
  size_t bytes() const { return bytes_; }
  // Counted from the oldest.
  T& operator[](size_t position) { return entries_[position].item; }

  void makeRoomFor(size_t more) { entries_.makeRoomFor(more); }
  void shrink() noexcept { entries_.shrink(); }

  // There must be room. `bytes` is what the item keeps alive.
  void retire(T item, Ticket lastUse, size_t bytes) noexcept {
    assert(empty() || entries_.back().lastUse <= lastUse);
    bytes += Fifo<Entry>::kMostBytesPerItem;
    entries_.push({std::move(item), lastUse, bytes});
    bytes_ += bytes;
    if (runAhead_ != nullptr) runAhead_->charge(bytes);
  }

  // Hands each item whose ticket has been reached to `take`.
  template <class Take = Destroy>
  void reclaim(const Timeline& timeline, Take take = {}) noexcept {
    while (!empty() && timeline.hasReached(entries_.front().lastUse)) take(pop());
  }

  // The same for all, when the GPU is known to have finished with them.
  template <class Take = Destroy>
  void reclaimAll(Take take = {}) noexcept {
    while (!empty()) take(pop());
  }

 private:
  struct Entry {
    T item;
    Ticket lastUse = 0;
    size_t bytes = 0;
  };

  T pop() noexcept {
    Entry entry = entries_.pop();
    bytes_ -= entry.bytes;
    if (runAhead_ != nullptr) runAhead_->refund(entry.bytes);
    return std::move(entry.item);
  }

  RunAhead* runAhead_;
  Fifo<Entry> entries_;
  size_t bytes_ = 0;
};

}  // namespace hipshot::channel
