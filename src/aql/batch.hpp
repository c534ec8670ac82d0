// Pre-formed packets: what instantiating a graph makes and launching it copies.

#pragma once

#include <cassert>
#include <cstdint>
#include <new>
#include <span>
#include <utility>
#include <vector>

#include "aql/packet.hpp"
#include "base/intrusive_list.hpp"
#include "base/ref.hpp"

namespace hipshot::aql {

// A word of a batch that only a launch knows. It is set in the ring's copy, never in the batch.
struct Patch {
  enum class Kind : uint8_t {
    Signal,        // the launch's signal number `operand`
    EntryAcquire,  // a system acquire in that header, if memory may have changed before the launch
  };

  uint16_t word;  // counted from the start of the batch
  Kind kind;
  uint32_t operand;
};

// A logical queue of a GPU. A launch binds it to a hardware queue.
struct Lane {
  // Lanes with a lower index take ordinary queues.
  static constexpr uint8_t kMostOrdinary = 4;
  static constexpr uint8_t kCooperative = kMostOrdinary;  // the GPU's one cooperative queue
  static constexpr uint8_t kMostPerDevice = kCooperative + 1;

  uint8_t device = 0;
  uint8_t index = 0;

  bool operator==(const Lane&) const = default;
};

// One contiguous, 64-byte-aligned run of finished packets for one lane, with its patches.
//
// Consecutive batches form a stage, which has at most one batch per lane and ends with one that
// `endsStage`. A packet waits only for packets of its own stage or of earlier ones, so whoever
// publishes stages whole and in order cannot make queues wait for each other in a circle.
//
// Lifetime:  a launch that cannot be published at once holds a reference until it is.
// Threading: the packets and patches of a shared batch never change; an edit replaces it.
class Batch : public RefCounted<Batch> {
 public:
  // An empty batch with room for that many packets and patches.
  static Ref<Batch> create(uint32_t packetCapacity, uint32_t patchCapacity);
  Ref<Batch> clone() const;
  static void operator delete(Batch* batch, std::destroying_delete_t /*tag*/);

  std::span<const Packet> packets() const { return {packets_, packetCount_}; }
  std::span<Packet> packets() { return {packets_, packetCount_}; }
  std::span<const Patch> patches() const { return {patches_, patchCount_}; }
  size_t bytes() const;

  // A copy of the packets with every patch applied. `wordOf` gives the word for a signal's number.
  template <class WordOf>
  std::vector<Packet> patchedPackets(WordOf wordOf) const {
    std::vector<Packet> copy(packets_, packets_ + packetCount_);
    for (const Patch patch : patches().first(copy.empty() ? 0 : patchCount_)) {
      Packet& packet = copy[patch.word / Packet::kWords];
      if (patch.kind == Patch::Kind::Signal) {
        packet.words[patch.word % Packet::kWords] = wordOf(patch.operand);
      } else {
        packet.widen({.acquire = Scope::System});
      }
    }
    return copy;
  }

  void clear() { packetCount_ = patchCount_ = 0; }
  void append(const Packet& packet) {
    assert(packetCount_ < packetCapacity_);
    packets_[packetCount_++] = packet;
  }

  // The patches of later packets move with them. One that is erased must have none.
  void insert(uint32_t position, const Packet& packet);
  void erase(uint32_t position);

  void patchLastPacket(uint32_t word, Patch::Kind kind, uint32_t operand) {
    assert(packetCount_ != 0);
    add({static_cast<uint16_t>((packetCount_ - 1) * Packet::kWords + word), kind, operand});
  }

  void addHostWait(uint32_t signal) { add({0, Patch::Kind::Signal, signal}); }

  Batch* next() const { return links_.next; }

  enum class Role : uint8_t {
    Packets,
    AwaitsEvent,  // It begins a stage, with a wait for an event.
    // These have no packets. Their patches name the signals that must be zero first.
    HostStep,
    Branch,
    // A stage of its own, for a copy engine. Its packets do the same if no engine is to be had.
    EngineCopy,
  };

  Lane lane;
  bool endsStage = false;
  Role role = Role::Packets;
  uint32_t subject = 0;  // which of its graph's events, host steps, branches or engine copies

 private:
  friend class BatchList;
  Batch(uint32_t packetCapacity, uint32_t patchCapacity);

  void movePatches(uint32_t firstPacket, int packets);
  void add(Patch patch) {
    assert(patchCount_ < patchCapacity_);
    patches_[patchCount_++] = patch;
  }

  Links<Batch> links_;
  Packet* packets_;
  Patch* patches_;
  uint32_t packetCount_ = 0;
  uint32_t patchCount_ = 0;
  uint32_t packetCapacity_;
  uint32_t patchCapacity_;
};

// An intrusive list that holds a reference to each of its batches.
class BatchList {
 public:
  BatchList() = default;
  BatchList(const BatchList&) = delete;
  BatchList& operator=(BatchList&& other) noexcept {
    std::swap(list_, other.list_);
    return *this;
  }
  ~BatchList();

  Batch* first() const { return list_.first(); }
  size_t size() const { return list_.size(); }

  Batch& append(Ref<Batch> batch);
  Batch& replace(Batch& old, Ref<Batch> successor);

 private:
  IntrusiveList<Batch, &Batch::links_> list_;
};

}  // namespace hipshot::aql
