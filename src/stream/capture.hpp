// How a stream reaches the graph that it is captured into. graph/ implements it.

#pragma once

#include <atomic>
#include <vector>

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

// What the next captured node depends on. It may have repeats, and nodes since destroyed.
using Frontier = std::vector<hipGraphNode_t>;

// Where a stream stands in a capture. Only captures write it, under their lock.
struct CapturePlace {
  std::atomic<Capture*> capture = nullptr;
  Frontier frontier;
};

// What captures need to know of an event's latest record.
struct RecordPlace {
  hipStream_t stream = nullptr;  // null for the null stream, and for a graph's node
  uint64_t captureId = 0;        // zero unless it was captured
  Frontier frontier;
};

}  // namespace hipshot::stream
