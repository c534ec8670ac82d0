// An AQL queue outside strict mode.
#pragma once

#include <cstdint>
#include <string>

#include "engines/command_processor.hpp"

namespace hipshot::emulator {

// Runs packets one at a time and in order, whatever their barrier bits say, as gfx9 does.
//
// The host pays for each cache line that this takes from it. So the ring is read only after a
// doorbell, the write index only for scratch, and the read index is stored once a turn and before
// signals.
class AqlQueue final : public CommandProcessor {
 public:
  AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments)
      : CommandProcessor(gpu, arguments), pipe_(gpu) {}

 private:
  // Where the packet at `readIndex_` is.
  enum class Stage { Unread, Blocked, Running };

  Activity advance(Turn turn) override;
  std::string position() const override;

  void noticeDoorbell();
  bool fetch();
  // True once the packet has begun.
  bool tryToBegin();
  void retire();

  Pipe pipe_;
  Stage stage_ = Stage::Unread;
  uint64_t readIndex_ = 0;
  uint64_t announcedEnd_ = 0;  // one past the packet that the doorbell last named
  bool awake_ = false;         // a doorbell has rung since the ring was last found empty
};

}  // namespace hipshot::emulator
