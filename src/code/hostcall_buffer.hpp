// The memory through which waves call the host, in the two layouts of AMD's device library.

#pragma once

#include <array>
#include <functional>
#include <memory>

#include "device/device.hpp"

namespace hipshot::code {

// A code object has the one of the device library that it was linked with.
enum class HostcallLayout : uint8_t {
  Stacks,  // Packets move between two lock-free stacks, and each call rings the doorbell.
  Phases,  // Each side toggles a word for each packet, and calls close together ring only once.
};

// One wave's call. The wave spins until it has been answered.
struct Hostcall {
  enum class Service : uint32_t { Printf = 2, DeviceMemory = 3 };
  using Slots = std::array<uint64_t, 8>;  // one lane's request, and then its answer
  using Payload = std::array<Slots, 64>;

  Service service;
  uint64_t activeLanes;
  Payload& payload;
};

// It has a packet for each wave that can be resident, so no wave waits for one.
class HostcallBuffer {
 public:
  static std::unique_ptr<HostcallBuffer> make(HostcallLayout layout, device::Device& device,
                                              hsa_signal_t doorbell);
  HostcallBuffer() = default;
  HostcallBuffer(const HostcallBuffer&) = delete;
  virtual ~HostcallBuffer() = default;

  // What a kernel is given.
  virtual const void* address() const = 0;

  // Passes on each call that waits, and then lets its wave go. Returns whether there was any.
  virtual bool answerWaiting(const std::function<void(const Hostcall&)>& answer) = 0;
};

}  // namespace hipshot::code
