// An AQL queue outside strict mode.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engines/command_buffer.hpp"
#include "engines/command_processor.hpp"

namespace hipshot::emulator {

// Starts packets in order. On gfx9 each also ends before the next starts, whatever their barrier
// bits say. On gfx11 a dispatch that outlasts its first time slice is set aside, and runs beside
// later ones until one has the barrier bit.
//
// The host pays for each cache line that this takes from it. So the ring is read only after a
// doorbell, the write index only for scratch, and the read index is stored once a turn and before
// signals.
class AqlQueue final : public CommandProcessor {
 public:
  AqlQueue(Gpu& gpu, const kfd_ioctl_create_queue_args& arguments)
      : CommandProcessor(gpu, arguments), pipe_(std::make_unique<Pipe>(gpu)) {}

 private:
  // Where the packet at `readIndex_` is, or its next step.
  enum class Stage { Unread, Blocked, Running };

  Activity advance(Turn turn) override;
  std::string position() const override;

  void noticeDoorbell();
  bool fetch();
  // True once the packet has begun.
  bool tryToBegin();
  Activity runThoseSetAside(uint64_t instructions);
  void setAside();
  void moveOn();
  void complete(const Pipe& pipe);

  std::unique_ptr<Pipe> pipe_;
  std::vector<std::unique_ptr<Pipe>> setAside_;
  std::vector<std::unique_ptr<Pipe>> sparePipes_;
  std::optional<CommandBuffer> buffer_;  // while the packet has steps left
  Stage stage_ = Stage::Unread;
  uint64_t readIndex_ = 0;
  uint64_t announcedEnd_ = 0;  // one past the packet that the doorbell last named
  bool awake_ = false;         // a doorbell has rung since the ring was last found empty
};

}  // namespace hipshot::emulator
