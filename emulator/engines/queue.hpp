// A ring of commands that the scheduler serves in turns.
#pragma once

#include <linux/kfd_ioctl.h>

#include <atomic>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>

#include "engines/gpu.hpp"
#include "engines/pace.hpp"

namespace hipshot::emulator {

// Loads and stores of words that the host uses at the same time.
template <class T>
T loadAcquire(const volatile T& word) {
  return std::atomic_ref(const_cast<T&>(word)).load(std::memory_order_acquire);
}

template <class T>
void storeRelease(volatile T& word, std::type_identity_t<T> value) {
  std::atomic_ref(const_cast<T&>(word)).store(value, std::memory_order_release);
}

// The most that a queue may do before the others get their turn.
struct Turn {
  unsigned packets;
  uint64_t instructions;
};

// What came of a turn, in rising order of urgency.
enum class Activity {
  Idle,     // empty, or blocked on a signal
  Delayed,  // a slow GPU is holding its work back
  Polling,  // a kernel is watching memory or the clock, or sleeping
  Drained,  // did some work, and is now idle
  Busy,     // has more to do at once
};

// Stops an AQL queue. ROCr turns the code into the status that the queue's error callback gets.
struct QueueError : std::runtime_error {
  enum Code : uint32_t {
    kDimensions = 2,
    kGroupSegment = 4,
    kCode = 8,
    kPacket = 32,
    kWorkgroupSize = 64,
    kVendorPacket = 256,
    kAperture = 1U << 29,
    kInstruction = 1U << 30,
    kTrap = 1U << 31,
  };

  QueueError(Code code, const std::string& message) : std::runtime_error(message), code(code) {}

  Code code;
};

// Stops a queue of any kind, and is reported to ROCr as a fault of the whole GPU.
struct MemoryFault : std::runtime_error {
  MemoryFault(uint64_t address, const std::string& message)
      : std::runtime_error(message), address(address) {}

  uint64_t address;
};

// Threading: guarded by the scheduler's lock.
class Queue {
 public:
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue();

  uint32_t id() const { return gpu_.index * kDoorbellsPerGpu + doorbellSlot_; }
  // Among those of its GPU, for messages.
  uint32_t number() const { return doorbellSlot_; }
  // Where the doorbell is in the memory file.
  uint64_t doorbellOffset() const;
  void setSuspended(bool suspended) { suspended_ = suspended; }

  // It is the GPU's cooperative queue, which ROCr hands to all of its clients.
  virtual void makeCooperative() {}

  // In strict mode: notes what has been published, and runs none of it.
  virtual void watch() {}
  // Never blocks. After an error the queue stays idle for good.
  Activity takeTurn(Turn turn);

 protected:
  // Throws std::system_error if the GPU has no doorbell left. `liveCount` counts queues of its
  // kind.
  Queue(Gpu& gpu, uint64_t restingDoorbell, uint64_t& liveCount);

  uint64_t readDoorbell() const { return loadAcquire(*doorbell_); }

  // Takes a time from `pace_`. If that has not come, the scheduler will be back by then.
  bool isDue(uint64_t time);

  // Locates a part of the queue itself, which ROCr keeps mapped for as long as the queue exists.
  template <class T>
  T* require(uint64_t address, uint64_t count = 1) {
    T* part = gpu_.memory.locate<T>(address, count);
    if (!part) throw std::system_error(std::make_error_code(std::errc::bad_address));
    return part;
  }

  Gpu& gpu_;
  Pace pace_;

 private:
  // Throws QueueError or MemoryFault.
  virtual Activity advance(Turn turn) = 0;
  virtual void deliver(QueueError::Code code) = 0;
  // Names the command that the queue is at, for messages.
  virtual std::string position() const = 0;

  void stop(std::string_view cause);

  uint64_t& liveCount_;
  uint32_t doorbellSlot_ = 0;
  uint64_t* doorbell_ = nullptr;
  bool suspended_ = false;
  bool stopped_ = false;
};

}  // namespace hipshot::emulator
