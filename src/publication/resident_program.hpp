#pragma once

#include <deque>
#include <span>
#include <vector>

#include "aql/signal.hpp"
#include "channel/channel.hpp"
#include "publication/publisher.hpp"

namespace hipshot::publication {

// A program in memory that its GPU can read, with the script by which the publisher kernel runs
// it. A channel then launches a short stand-in, the starter: the program's first few packets, the
// kernel, and a barrier that waits for the program's end.
//
// Its launches must run one after another. They then need only one set of signals, which are
// written into the packets here and armed by the kernel.
//
// Lifetime:  it must outlive its launches. What they read never changes; an update stores anew.
// Threading: its owner locks.
class ResidentProgram {
 public:
  // The host copies that many packets in less time than a GPU takes to start the kernel.
  static constexpr size_t kMostPacketsForHost = 64;

  // The program's batch at that position has changed, or all may have.
  void outdate(size_t position);
  void outdateAll();

  // Stores what has changed, and leaves it to the caller to flush the home device's arguments.
  // What is replaced stays until `lastLaunch`.
  void update(const channel::Program& program, channel::Point lastLaunch);

  bool hasStarter() const { return publisher_ != nullptr; }
  // Null if the host must publish the program on that queue.
  const channel::Program* starterFor(const device::Queue& queue) {
    return publisher_ != nullptr && publisher_->canServe(queue, laneCount_) ? &starter_ : nullptr;
  }

 private:
  // A copy among a device's graph arguments.
  class Stored {
   public:
    Stored() = default;
    Stored(device::Device& device, std::span<const std::byte> bytes);
    Stored(Stored&& other) noexcept
        : device_(other.device_), block_(std::exchange(other.block_, {})) {}
    Stored& operator=(Stored&& other) noexcept {
      std::swap(device_, other.device_);
      std::swap(block_, other.block_);
      return *this;
    }
    ~Stored();

    std::byte* address() const { return block_.address(); }

   private:
    device::Device* device_ = nullptr;
    aql::KernargSlabs::Block block_;
  };

  struct StoredBatch {
    Stored packets;
    uint32_t count = 0;
    bool isCurrent = false;
  };

  struct Retired {
    Stored memory;
    channel::Point lastUse;
  };

  void replace(Stored& stored, Stored successor, channel::Point lastUse);
  void storeSignals(const channel::Program& program, channel::Point lastLaunch);
  void storeBatches(const channel::Program& program, channel::Point lastLaunch);
  std::vector<script::Instruction> writeScript(const channel::Program& program) const;
  void formStarter(const channel::Program& program, const Publisher& publisher);

  Publisher* publisher_ = nullptr;  // null unless it is up to date and worth using
  uint32_t laneCount_ = 0;
  channel::Program starter_;

  std::vector<aql::Signal> signals_;  // by number
  Stored signalValues_;
  bool hasSignalValues_ = false;
  std::vector<StoredBatch> batches_;
  Stored script_;
  Stored startArguments_;        // a copy for each normal queue
  std::deque<Retired> retired_;  // oldest first
};

}  // namespace hipshot::publication
