#pragma once

#include <emmintrin.h>
#include <hsa/hsa.h>

#include <atomic>
#include <cstring>
#include <span>

#include "aql/packet.hpp"

namespace hipshot::aql {

// The producer's side of one HSA queue, which it does not own.
//
// Threading: one producer at a time, and no other code writes to the queue.
class Ring {
 public:
  explicit Ring(hsa_queue_t* queue)
      : queue_(queue),
        slots_(static_cast<Packet*>(queue->base_address)),
        mask_(queue->size - 1),
        writeIndex_(hsa_queue_load_write_index_relaxed(queue)),
        readIndex_(hsa_queue_load_read_index_scacquire(queue)) {}

  // One slot always stays free. The GPU's read index is a contended line, so it is loaded only
  // when the last value seen is not enough.
  bool hasRoom(size_t packets) {
    if (writeIndex_ + packets - readIndex_ <= mask_) [[likely]] {
      return true;
    }
    readIndex_ = hsa_queue_load_read_index_scacquire(queue_);
    return writeIndex_ + packets - readIndex_ <= mask_;
  }

  // Whether the GPU has taken every packet. They may still be running.
  bool isEmpty() { return hasRoom(mask_); }

  // Hands one or more packets to the GPU; hasRoom() must have allowed them. `patch` is given a
  // function set(word, value) to change the copy with, which counts words from the first packet's
  // start. It must leave word 0 alone.
  template <class Patch>
  void publish(std::span<const Packet> packets, Patch&& patch) {
    const uint64_t first = hsa_queue_add_write_index_relaxed(queue_, packets.size());
    writeIndex_ = first + packets.size();

    // The GPU may run a packet the moment its header is valid, and stops at the first that is not.
    // So all is copied whole except the first header, which then hands over the lot.
    Packet* head = &slots_[first & mask_];
    const size_t beforeWrap = std::min(packets.size(), mask_ + 1 - (first & mask_));
    std::memcpy(reinterpret_cast<std::byte*>(head) + kHeaderBytes,
                reinterpret_cast<const std::byte*>(packets.data()) + kHeaderBytes,
                sizeof(Packet) - kHeaderBytes);
    copy(packets.subspan(1, beforeWrap - 1), head + 1);
    copy(packets.subspan(beforeWrap), slots_);
    patch([&](uint32_t word, uint64_t value) {
      slots_[(first + word / Packet::kWords) & mask_].words[word % Packet::kWords] = value;
    });

    // A ring can be write-combined device memory, which a release store does not order.
    _mm_sfence();
    std::atomic_ref(*reinterpret_cast<uint32_t*>(head))
        .store(static_cast<uint32_t>(packets[0].words[0]), std::memory_order_release);
    _mm_sfence();
    // Through ROCr, so that profilers can intercept it, and with the last packet's index.
    hsa_signal_store_screlease(queue_->doorbell_signal,
                               static_cast<hsa_signal_value_t>(writeIndex_ - 1));
  }

  void publish(const Packet& packet) {
    publish({&packet, 1}, [](auto&&) {});
  }

 private:
  static constexpr size_t kHeaderBytes = 4;

  static void copy(std::span<const Packet> packets, Packet* slots) {
    if (!packets.empty()) std::memcpy(slots, packets.data(), packets.size_bytes());
  }

  hsa_queue_t* queue_;
  Packet* slots_;
  uint64_t mask_;
  uint64_t writeIndex_;
  uint64_t readIndex_;  // may lag behind the GPU's
};

}  // namespace hipshot::aql
