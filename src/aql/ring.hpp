#pragma once

#include <emmintrin.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>

#include <atomic>
#include <cstring>
#include <span>
#include <thread>
#include <utility>

#include "aql/packet.hpp"
#include "aql/packet_text.hpp"
#include "base/log.hpp"

namespace hipshot::aql {

inline const amd_signal_t& doorbellOf(const hsa_queue_t& queue) {
  return *reinterpret_cast<const amd_signal_t*>(queue.doorbell_signal.handle);
}

// Whether a profiler has put a proxy in the queue's place. A proxy's doorbell is an ordinary
// signal, which only a call to ROCr can ring.
inline bool isProxy(const hsa_queue_t& queue) {
  return doorbellOf(queue).kind != AMD_SIGNAL_KIND_DOORBELL;
}

// The producer's side of one HSA queue, which it does not own.
//
// Threading: one producer at a time.
class Ring {
 public:
  // Whether code outside this library writes to the queue too, as it may to the cooperative one.
  enum class Producers : uint8_t { Ours, Anyone };
  enum class Consumer : uint8_t { Gpu, Proxy };

  explicit Ring(hsa_queue_t* queue, Producers producers = Producers::Ours,
                Consumer consumer = Consumer::Gpu)
      : queue_(queue),
        slots_(static_cast<Packet*>(queue->base_address)),
        mask_(queue->size - 1),
        writeIndex_(hsa_queue_load_write_index_relaxed(queue)),
        readIndex_(hsa_queue_load_read_index_scacquire(queue)),
        isShared_(producers == Producers::Anyone),
        stopsAtEnd_(!isShared_ && consumer == Consumer::Proxy) {}

  // How many packets it has been given. A packet's index is that count before it.
  uint64_t writeIndex() const { return writeIndex_; }
  // Whether hasRoom() has seen the GPU take the packets before that index.
  bool hasTaken(uint64_t index) const { return readIndex_ >= index; }

  // One slot always stays free. The GPU's read index is a contended line, so it is loaded only
  // when the last value seen is not enough.
  bool hasRoom(size_t packets) {
    if (writeIndex_ + packets - readIndex_ <= mask_) [[likely]] {
      return true;
    }
    readIndex_ = hsa_queue_load_read_index_scacquire(queue_);
    if (isShared_) writeIndex_ = hsa_queue_load_write_index_relaxed(queue_);
    return writeIndex_ + packets - readIndex_ <= mask_;
  }

  // Whether the GPU has taken every packet. They may still be running.
  bool isEmpty() { return hasRoom(mask_); }

  // Publishing is reserve(), then append() until the slots are filled, then commit().
  //
  // The GPU may run a packet the moment its header is valid, and stops at the first that is not. So
  // all is copied whole except the first header, which commit() stores to hand over the lot. The
  // write index follows after that: a GPU that fetches a slot under the index can get its halves at
  // different times, and so a new header with an old body.

  // hasRoom() must have allowed that many packets, one or more.
  void reserve(size_t packets) {
    if (isShared_) [[unlikely]] {
      // Only the index can keep others' packets from between ours, and they may have taken the
      // room.
      writeIndex_ = hsa_queue_add_write_index_relaxed(queue_, packets);
      while (writeIndex_ + packets - readIndex_ > mask_) {
        readIndex_ = hsa_queue_load_read_index_scacquire(queue_);
      }
    }
    head_ = writeIndex_;
  }

  // Packets in the ring, which can be patched until commit().
  struct Appended {
    // `word` counts from the start of the first packet, and is no packet's first.
    void set(uint32_t word, uint64_t value) const {
      slots[(first + word / Packet::kWords) & mask].words[word % Packet::kWords] = value;
    }

    Packet* slots;
    uint64_t mask;
    uint64_t first;
  };

  Appended append(std::span<const Packet> packets) {
    const uint64_t first = std::exchange(writeIndex_, writeIndex_ + packets.size());
    uint64_t next = first;
    if (next == head_ && !packets.empty()) {
      header_ = static_cast<uint32_t>(packets[0].words[0]);
      std::memcpy(reinterpret_cast<std::byte*>(&slots_[next++ & mask_]) + sizeof header_,
                  reinterpret_cast<const std::byte*>(packets.data()) + sizeof header_,
                  sizeof(Packet) - sizeof header_);
      packets = packets.subspan(1);
    }
    const size_t beforeWrap = std::min(packets.size(), mask_ + 1 - (next & mask_));
    copy(packets.first(beforeWrap), &slots_[next & mask_]);
    copy(packets.subspan(beforeWrap), slots_);
    return {slots_, mask_, first};
  }

  // Gives an appended packet the header of another.
  void setHeader(uint64_t index, const Packet& model) {
    const auto header = static_cast<uint32_t>(model.words[0]);
    std::memcpy(index == head_ ? static_cast<void*>(&header_) : &slots_[index & mask_], &header,
                sizeof header);
  }

  void commit() {
    if (logs(LogLevel::Packets)) logPackets(*queue_, head_, writeIndex_, header_);
    // A ring can be write-combined device memory, which a release store does not order.
    _mm_sfence();
    std::atomic_ref(*reinterpret_cast<uint32_t*>(&slots_[head_ & mask_]))
        .store(header_, std::memory_order_release);
    _mm_sfence();
    if (stopsAtEnd_) [[unlikely]] {
      forwardUpToEnd();
    }
    announce(writeIndex_);
  }

  void publish(std::span<const Packet> packets) {
    reserve(packets.size());
    append(packets);
    commit();
  }

 private:
  // Both stores go through ROCr, so that profilers can intercept them.
  void announce(uint64_t writeIndex) {
    if (!isShared_) hsa_queue_store_write_index_screlease(queue_, writeIndex);
    hsa_signal_store_screlease(queue_->doorbell_signal,
                               static_cast<hsa_signal_value_t>(writeIndex - 1));
  }

  // ROCr 7.2's proxy copies packets that wrap around the ring into a buffer of 256, however many
  // they are. So it must have taken all before the ring's end when it learns of any after. It does
  // that within the doorbell's store, unless the real queue is full.
  void forwardUpToEnd() {
    const uint64_t end = (writeIndex_ - 1) & ~mask_;
    if (head_ < end) announce(end);
    while ((readIndex_ = hsa_queue_load_read_index_scacquire(queue_)) < end) {
      std::this_thread::yield();
    }
  }

  static void copy(std::span<const Packet> packets, Packet* slots) {
    if (!packets.empty()) std::memcpy(slots, packets.data(), packets.size_bytes());
  }

  hsa_queue_t* queue_;
  Packet* slots_;
  uint64_t mask_;
  uint64_t writeIndex_;
  uint64_t readIndex_;  // may lag behind the GPU's
  uint64_t head_ = 0;   // the first reserved packet, and its header
  uint32_t header_ = 0;
  const bool isShared_;
  const bool stopsAtEnd_;
};

}  // namespace hipshot::aql
