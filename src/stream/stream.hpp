#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "channel/channel_pool.hpp"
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

  hipStream_t handle() const { return handle_; }  // null for the null stream
  device::Device& device() const { return channel_->device(); }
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

  // Calls `enqueue` with the channel, as one piece of the stream's work.
  template <class Enqueue>
  void withChannel(Enqueue&& enqueue) {
    if (isBlocking()) followLegacyWork();
    enqueue(static_cast<channel::Channel&>(*channel_));
    if (isBlocking()) channel_->legacySubmissions.fetch_add(1, std::memory_order_release);
  }

  // The channel, on a normal queue, that runs the graphs that the stream's own cannot.
  channel::Channel& companionOn(device::Device& device);

  void synchronize();
  bool query();

  CapturePlace captured;
  std::atomic<int> waitingHint = 0;  // kept for the program to read back; zero if it gave none

 private:
  friend struct NullStream;
  Stream(device::QueuePool& pool, unsigned flags, int priority);
  static Stream& registered(std::unique_ptr<Stream> stream);

  void submit(const work::Operation& operation, bool wait);
  void followLegacyWork();

  device::QueuePool::Masked ownQueues_;  // outlasts the channel
  channel::ChannelLease channel_;
  const unsigned flags_;
  const int priority_;
  hipStream_t handle_ = nullptr;
  std::mutex companionsMutex_;
  std::map<int, channel::ChannelLease> companions_;  // by device
  std::optional<device::UnitMask> mask_;
};

// Whether the user wants each launch of a kernel or a graph to return only once it has finished.
bool launchesBlock();

}  // namespace hipshot::stream
