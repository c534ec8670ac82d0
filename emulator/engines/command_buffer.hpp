// Reads the PM4 buffer that an AQL packet starts, on gfx11.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "engines/packets.hpp"

namespace hipshot::emulator {

// Turns a buffer into steps that a queue runs as it would packets. The first has the packet's
// barrier bit and acquire, and the last its release and signal. In between, a dispatch is one
// without a barrier bit or fences, a wait is a barrier, and an invalidation is a bare fence.
//
// It refuses every command, register and flag that it does not know.
class CommandBuffer {
 public:
  explicit CommandBuffer(const Command& packet) : packet_(packet) {}

  // Throws QueueError. Returns whether more steps follow.
  bool readStep(Gpu& gpu, Command& step);

 private:
  using Words = std::span<const uint32_t>;

  static constexpr uint32_t kFirstRegister = 0x200;

  // Returns whether the command is a step.
  bool readCommand(Gpu& gpu, Words rest, Command& step);
  void setRegisters(Words operands);
  void dispatch(Gpu& gpu, Words operands, Command& step);
  void wait(Words operands, Command& step);
  void invalidate(Words operands, Command& step);
  void end(Command& step) const;

  uint32_t valueOf(uint32_t offset) const;
  void checkResources(const KernelDescriptor& kernel, const std::string& name, bool isWave32) const;
  uint64_t argumentsOf(const KernelDescriptor& kernel) const;

  Command packet_;
  bool hasBegun_ = false;
  uint32_t position_ = 0;  // in words
  // Firmware sets them for its own dispatches, so a buffer cannot count on any that it has not set.
  std::array<std::optional<uint32_t>, 0x50> registers_;
  bool hasDispatched_ = false;
  bool isRunning_ = false;  // no wait has followed the latest dispatch
  bool invalidatesCode_ = false;
};

}  // namespace hipshot::emulator
