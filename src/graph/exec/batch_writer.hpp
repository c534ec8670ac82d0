#pragma once

#include <algorithm>
#include <cassert>
#include <span>

#include "aql/batch.hpp"
#include "graph/schedule/schedule.hpp"

namespace hipshot::graph {

// Writes the vertices of one lane into a batch, in the fewest packets: fences and signals ride on
// packets that are needed anyway. A packet with a signal or a system release has the barrier bit,
// so it stands for all vertices so far.
class BatchWriter {
 public:
  explicit BatchWriter(aql::Batch& batch) : batch_(batch) { batch.clear(); }

  void waitFor(std::span<const uint32_t> signals) {
    for (size_t i = 0; i < signals.size(); ++i) {
      const uint32_t position = i % aql::Packet::kMaxDependencies;
      if (position == 0) append(aql::barrier());
      batch_.patchLastPacket(aql::Packet::kFirstDependencyWord + position, kSignal, signals[i]);
    }
  }

  // It takes effect before any later dispatch starts and before any later signal is completed.
  void acquire(SystemAcquire when) { owed_ = std::max(owed_, when); }

  // It has taken effect, for all vertices so far, before any later dispatch starts.
  void releaseSystem() {
    if (batch_.packets().empty()) append(aql::barrier());
    closeLastPacket(aql::Scope::System);
  }

  // The next dispatch starts only after all so far have finished.
  void endOverlap() { mayOverlap_ = false; }

  // Unless endOverlap() came first, it may start beside the dispatch before it. That one's acquire
  // then serves both. Returns its position.
  uint16_t dispatch(const aql::Packet& packet) {
    append(packet);
    if (std::exchange(mayOverlap_, true)) {
      assert(owed_ == SystemAcquire::Never);
      aql::Packet& beside = batch_.packets().back();
      beside.setBarrierBit(false);
      beside.setFences({aql::Scope::None, beside.fences().release});
    }
    payAcquire();
    return batch_.packets().size() - 1;
  }

  void complete(uint32_t signal, aql::Scope release) {
    if (!canCarrySignal_) append(aql::barrier());
    payAcquire();
    closeLastPacket(release);
    batch_.patchLastPacket(aql::Packet::kCompletionWord, kSignal, signal);
    canCarrySignal_ = false;
  }

  // The next batch does not know what this one owes.
  void finish() {
    if (owed_ != SystemAcquire::Never && batch_.packets().empty()) append(aql::barrier());
    payAcquire();
  }

 private:
  static constexpr auto kSignal = aql::Patch::Kind::Signal;

  void append(const aql::Packet& packet) {
    batch_.append(packet);
    canCarrySignal_ = true;
  }

  void closeLastPacket(aql::Scope release) {
    aql::Packet& last = batch_.packets().back();
    last.setBarrierBit(true);
    last.widen({.release = release});
  }

  // An acquire is owed only at the start of a batch or after a wait, so the last packet is never a
  // dispatch from before its cause. A barrier acquires after its wait.
  void payAcquire() {
    if (owed_ == SystemAcquire::Never) return;
    assert(!batch_.packets().empty());
    if (std::exchange(owed_, SystemAcquire::Never) == SystemAcquire::Always) {
      batch_.packets().back().widen({.acquire = aql::Scope::System});
    } else {
      batch_.patchLastPacket(0, aql::Patch::Kind::EntryAcquire, 0);
    }
  }

  aql::Batch& batch_;
  bool canCarrySignal_ = false;
  bool mayOverlap_ = false;
  SystemAcquire owed_ = SystemAcquire::Never;
};

}  // namespace hipshot::graph
