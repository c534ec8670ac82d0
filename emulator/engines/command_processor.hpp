// The command processor's side of one AQL queue, less the choice of what to do when.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "engines/packets.hpp"
#include "engines/queue.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

class CommandProcessor : public Queue {
 protected:
  // Of the dispatches of one queue.
  static constexpr size_t kMostRunning = 4;

  // Holds one packet from its start to its completion.
  struct Pipe {
    explicit Pipe(Gpu& gpu);
    Pipe(const Pipe&) = delete;
    Pipe& operator=(const Pipe&) = delete;
    ~Pipe();

    Command command{};
    Gpu& gpu;
    shader::Dispatch dispatch;
    uint64_t due = 0;      // from the queue's pace
    bool isTimed = false;  // its completion signal gets timestamps
    bool hasRun = false;   // it has had a time slice
    bool hangs = false;
    uint64_t startTime = 0;
    uint64_t startTick = 0;    // by the clock of a GPU with defects
    uint64_t endTick = 0;      // of a dispatch, likewise
    uint64_t longestTime = 0;  // in ticks: the most that its timestamps may be apart
  };

  // Moves the queue's indices to `firstIndex`, which nobody has read yet.
  CommandProcessor(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments, uint64_t firstIndex = 0);

  Packet& slot(uint64_t index) const { return ring_[index & (ring_.size() - 1)]; }
  uint64_t slotCount() const { return ring_.size(); }

  uint64_t loadWriteIndex() const { return loadAcquire(descriptor_.write_dispatch_id); }

  void publishReadIndex(uint64_t index) {
    if (std::exchange(publishedReadIndex_, index) != index) {
      storeRelease(descriptor_.read_dispatch_id, index);
    }
  }

  // No packet may start meanwhile.
  bool isReturningScratch() {
    returningScratch_ = returningScratch_ && hasProperty(AMD_QUEUE_PROPERTIES_USE_SCRATCH_ONCE);
    return returningScratch_;
  }
  // ROCr looks for the packet at the read index, so all slots before `index` must be consumed.
  bool tryToGetScratch(const Command& command, uint64_t index);

  void begin(Pipe& pipe, uint64_t index);
  // Gives a dispatch a time slice. Says how busy it still is, or nothing if it has ended.
  std::optional<Activity> runDispatch(Pipe& pipe, uint64_t instructions);
  // All that ends a packet, but for its slot and its signal.
  void finish(const Command& command);
  // For a packet that has a completion signal. Returns the value that the signal had.
  int64_t signalCompletion(const Pipe& pipe);

 private:
  void deliver(QueueError::Code code) override { interruptRocr(code); }
  void applyDefects(Pipe& pipe);
  // Never returns kFaulted: it throws.
  shader::Progress runKernel(Pipe& pipe, uint64_t instructions);
  void interruptRocr(int64_t reason);
  bool hasProperty(uint32_t property) const {
    return (loadAcquire(descriptor_.queue_properties) & property) != 0;
  }

  const uint64_t descriptorAddress_;
  amd_queue_t& descriptor_;
  const uint64_t ringAddress_;
  const std::span<Packet> ring_;

  uint64_t publishedReadIndex_;
  bool awaitingScratch_ = false;
  bool returningScratch_ = false;
  bool hasDispatched_ = false;
};

}  // namespace hipshot::emulator
