#pragma once

#include <optional>

#include "channel/channel.hpp"
#include "device/unit_mask.hpp"
#include "stream/capture.hpp"
#include "work/operation.hpp"

namespace hipshot::stream {

// A HIP stream: a channel, with the rules of the legacy null stream and of capture.
//
// Lifetime:  it may be destroyed with work in flight, which runs on. A masked one waits for it.
// Threading: any thread may give it work.
class Stream {
 public:
  static Stream& create(device::Device& device, unsigned flags, int priority);
  // A blocking stream on queues of its own, which run on the compute units in `mask`.
  static Stream& createMasked(device::Device& device, const device::UnitMask& mask);
  static Stream* find(hipStream_t handle);
  // The legacy stream, which waits for the device's blocking streams, and they for it.
  static Stream& nullOf(device::Device& device);
  // The calling thread's default stream, a blocking one that ends with the thread.
  static Stream& perThreadOf(device::Device& device);
  void destroy();
  ~Stream();

  // Takes from the streams of an idle device all but their handles. One that is used again gets a
  // new channel.
  static void closeAllOf(device::Device& device);

  hipStream_t handle() const { return handle_; }  // null for the null stream
  device::Device& device() const { return device_; }
  unsigned flags() const { return flags_; }
  int priority() const { return priority_; }
  device::UnitMask mask() const { return mask_ ? *mask_ : device::UnitMask(device()); }
  bool isNull() const { return handle_ == nullptr; }
  bool isBlocking() const { return (flags_ & hipStreamNonBlocking) == 0; }

  // Enqueues the operation, or captures it. A copy to pageable memory, or a large one from it, has
  // finished when this returns.
  void submit(const work::Operation& operation) { submit(operation, false); }
  // Enqueues the operation and waits for it.
  void run(const work::Operation& operation) { submit(operation, true); }

  // For what is no piece of work, and so needs no order.
  channel::Channel& channel() {
    channel::Channel* open = channel_.load(std::memory_order_acquire);
    return open != nullptr ? *open : openChannel();
  }

  // The channel, ready for the stream's next piece of work: within the limit on running ahead, and
  // behind what the null stream's rules put first. It may wait, so no lock may be held.
  channel::Channel& beginWork() {
    channel::Channel& own = channel();
    own.waitForRoom();
    if (companions_.load(std::memory_order_acquire) != nullptr) [[unlikely]] {
      waitForRoomInCompanions();
    }
    if (isBlocking()) followLegacyWork(own);
    return own;
  }

  // The channel that runs the stream's graphs that begin on another GPU.
  channel::Channel& companionOn(device::Device& device);

  void synchronize();
  bool query();

  CapturePlace captured;
  std::atomic<int> waitingHint = 0;  // kept for the program to read back; zero if it gave none

 private:
  friend struct NullStream;
  struct Companions;
  struct All;

  Stream(device::Device& device, unsigned flags, int priority,
         std::optional<device::UnitMask> mask = std::nullopt);
  static Stream& registered(std::unique_ptr<Stream> stream);

  channel::Channel& openChannel();
  void closeChannels() noexcept;
  void submit(const work::Operation& operation, bool waits);
  void waitForRoomInCompanions();
  void followLegacyWork(channel::Channel& own);

  std::atomic<channel::Channel*> channel_ = nullptr;  // leased
  std::atomic<Companions*> companions_ = nullptr;     // owned
  device::Device& device_;
  const unsigned flags_;
  const int priority_;
  uint32_t number_ = 0;  // as its channels tell a tracer
  hipStream_t handle_ = nullptr;
  const std::optional<device::UnitMask> mask_;
  Links<Stream> amongAll_;
};

// Whether the user wants each launch of a kernel or a graph to return only once it has finished.
bool launchesBlock();

}  // namespace hipshot::stream
