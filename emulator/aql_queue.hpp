// The command processor's side of one AQL queue.
#pragma once

#include <hsa/amd_hsa_queue.h>

#include <cstdint>
#include <span>
#include <string>

#include "packets.hpp"
#include "queue.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

// Runs packets one at a time and in order, whatever their barrier bits say, as gfx9 does.
//
// The host pays for each cache line that this takes from it. So the ring is read only after a
// doorbell, the write index never, and the read index is stored once a turn and before signals.
class AqlQueue final : public Queue {
 public:
  AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments);
  ~AqlQueue() override;

 private:
  // Where the packet at `readIndex_` is.
  enum class Stage { Unread, Blocked, AwaitingScratch, Running };

  Activity advance(Turn turn) override;
  void deliver(QueueError::Code code) override { interruptRocr(code); }
  std::string position() const override;

  void noticeDoorbell();
  bool fetch();
  // True once the packet has begun.
  bool tryToBegin();
  bool tryToGetScratch();
  void startKernel();
  [[noreturn]] void raiseKernelFault();
  void retire();
  void count();
  void publishReadIndex();
  void interruptRocr(int64_t reason);
  bool hasProperty(uint32_t property) const;
  Packet& slot() const { return ring_[readIndex_ & (ring_.size() - 1)]; }

  Command command_{};
  const uint64_t descriptorAddress_;
  amd_queue_t& descriptor_;
  const std::span<Packet> ring_;
  shader::Dispatch dispatch_;

  Stage stage_ = Stage::Unread;
  uint64_t readIndex_ = 0;
  uint64_t publishedReadIndex_ = 0;
  uint64_t announcedEnd_ = 0;  // one past the packet that the doorbell last named
  uint64_t startTime_ = 0;     // of a packet with a completion signal
  bool awake_ = false;         // a doorbell has rung since the ring was last found empty
  bool returningScratch_ = false;
  bool hasDispatched_ = false;
};

}  // namespace hipshot::emulator
