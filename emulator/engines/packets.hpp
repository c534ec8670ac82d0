// Checks AQL packets and reduces their many formats to one.
#pragma once

#include <fmt/format.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa.h>

#include <array>
#include <cstdint>
#include <utility>

#include "counters.h"
#include "engines/gpu.hpp"
#include "engines/queue.hpp"
#include "machine/condition.hpp"

namespace hipshot::emulator {

// The fields that all formats share.
struct Packet {
  uint16_t header;
  uint8_t vendorFormat;  // only if the header says "vendor packet"
  std::array<uint8_t, 53> body;
  uint64_t completionSignal;
};
static_assert(sizeof(Packet) == 64);

inline unsigned packetType(uint16_t header) { return header & 0xff; }

// A valid packet, or a step of its PM4 buffer. Only the members that its action needs are set.
struct Command {
  enum class Action { Nothing, InvalidateCode, RunKernel, SkipKernel, RunBuffer };

  struct Buffer {
    uint64_t address;
    uint32_t words;
  };

  bool isDispatch() const { return action == Action::RunKernel || action == Action::SkipKernel; }
  bool usesScratch() const { return isDispatch() && dispatch.private_segment_size != 0; }

  Action action;
  uint64_t HipshotEmulatorCounters::* counter;  // of the packet's format; may be null
  bool hasBarrierBit;
  bool isInBuffer;
  bool sparesScalarCache;  // its acquire does not reach that
  hsa_fence_scope_t acquire;
  hsa_fence_scope_t release;
  uint64_t completionSignal;
  uint64_t launchDescriptor;  // of format 4, else zero
  Buffer buffer;              // of a packet that starts one, and of its last step; else empty
  Condition condition;
  // In the base format, which is what a kernel expects to find behind its dispatch pointer.
  alignas(64) hsa_kernel_dispatch_packet_t dispatch;
};

// These throw QueueError.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void reject(QueueError::Code code,
                                                   fmt::format_string<Values...> cause,
                                                   Values... values) {
  throw QueueError(code, fmt::format(cause, std::move(values)...));
}

void decode(const Packet& packet, Gpu& gpu, Command& command);
// The checks that all kinds of dispatches share, made on `command.dispatch`. It sets the action.
void finishDispatch(Gpu& gpu, Command& command);
bool holds(const Condition& condition, Gpu& gpu);
amd_signal_t& signalAt(Gpu& gpu, uint64_t handle);

}  // namespace hipshot::emulator
