// How a stream reaches the graph that it is captured into. graph/ implements it.

#pragma once

#include <atomic>

#include "channel/event.hpp"
#include "work/operation.hpp"

namespace hipshot::stream {

class Stream;

// Lifetime: one is used again but never freed, so a call may race with the end of the capture.
class Capture {
 public:
  // Makes a node of an operation, in place of running it.
  virtual void record(Stream& stream, const work::Operation& operation) = 0;
  // The stream is about to be destroyed.
  virtual void lose(Stream& stream) = 0;

 protected:
  ~Capture() = default;
};

// Where a stream stands in a capture. Only captures write it, under their lock.
struct CapturePlace {
  std::atomic<Capture*> capture = nullptr;
  channel::Frontier frontier;
};

// Throws, and invalidates them, if captures forbid work in the device's null stream. It is null
// while no capture is in progress.
inline constinit std::atomic<void (*)(const device::Device&)> checkNullStreamWork = nullptr;

}  // namespace hipshot::stream
