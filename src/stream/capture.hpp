// How a stream reaches the graph that it is captured into. graph/ implements it.

#pragma once

#include <vector>

#include "base/ref.hpp"
#include "stream/operation.hpp"

namespace hipshot::stream {

class Stream;

class Capture : public RefCounted<Capture> {
 public:
  virtual ~Capture() = default;

  // Takes an operation in place of the GPU.
  virtual void record(Stream& stream, const Operation& operation) = 0;
};

// Where a stream or an event stands in a capture, if it is in one.
struct CapturePlace {
  Ref<Capture> capture;
  std::vector<hipGraphNode_t> frontier;  // what the next node depends on
};

}  // namespace hipshot::stream
