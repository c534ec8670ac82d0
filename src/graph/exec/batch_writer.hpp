#pragma once

#include <span>

#include "aql/batch.hpp"

namespace hipshot::graph {

// Writes the steps of one lane into a batch, in the fewest packets: fences and signals ride on
// packets that are needed anyway. Every packet has the barrier bit, so the last one's completion
// stands for all steps so far.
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
  void acquireSystem() { owesAcquire_ = true; }

  // It has taken effect, for all steps so far, before any later dispatch starts.
  void releaseSystem() {
    if (batch_.packets().empty()) append(aql::barrier());
    batch_.packets().back().widen({.release = aql::Scope::System});
  }

  // `queueStride`, if not zero, is the distance between the queues' copies of its arguments.
  void dispatch(const aql::Packet& packet, uint32_t queueStride) {
    append(packet);
    payAcquire();
    if (queueStride != 0) {
      batch_.patchLastPacket(aql::Packet::kKernargWord, aql::Patch::Kind::QueueKernargs,
                             queueStride);
    }
  }

  void complete(uint32_t signal, aql::Scope release) {
    if (!canCarrySignal_) append(aql::barrier());
    payAcquire();
    batch_.packets().back().widen({.release = release});
    batch_.patchLastPacket(aql::Packet::kCompletionWord, kSignal, signal);
    canCarrySignal_ = false;
  }

  // The next batch does not know what this one owes.
  void finish() {
    if (owesAcquire_ && batch_.packets().empty()) append(aql::barrier());
    payAcquire();
  }

 private:
  static constexpr auto kSignal = aql::Patch::Kind::Signal;

  void append(const aql::Packet& packet) {
    batch_.append(packet);
    canCarrySignal_ = true;
  }

  // An acquire is owed only at the start of a batch or after a wait, so the last packet is never a
  // dispatch from before its cause. A barrier acquires after its wait.
  void payAcquire() {
    if (owesAcquire_) batch_.packets().back().widen({.acquire = aql::Scope::System});
    owesAcquire_ = false;
  }

  aql::Batch& batch_;
  bool canCarrySignal_ = false;
  bool owesAcquire_ = false;
};

}  // namespace hipshot::graph
