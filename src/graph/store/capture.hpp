// Stream capture, by the rules in docs/capture.md.
//
// Threading: any thread may call any of this. One lock guards all captures and their graphs.
// Cost:      with no capture in progress, each inline function is one load more than its work.

#pragma once

#include <atomic>
#include <mutex>
#include <span>

#include "channel/event.hpp"
#include "graph/store/graph.hpp"
#include "stream/stream.hpp"

namespace hipshot::graph::capture {

// Into `graph`, or if that is null into a new one.
void begin(stream::Stream& origin, hipStreamCaptureMode mode, Graph* graph,
           std::span<const hipGraphNode_t> frontier);
// The caller owns the graph. Invalidation and unjoined work throw, but end the capture too.
// Unless it `takesGraph`, the capture must be into a graph that it gave.
hipGraph_t end(stream::Stream& origin, bool takesGraph);

struct Info {
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  uint64_t id = 0;
  hipGraph_t graph = nullptr;
  std::span<const hipGraphNode_t> frontier;  // lasts until the next call on the stream
};
Info infoOf(stream::Stream& stream);

void setFrontier(stream::Stream& stream, std::span<const hipGraphNode_t> nodes, bool keepPresent);

// Returns the mode that the calling thread had.
hipStreamCaptureMode exchangeThreadMode(hipStreamCaptureMode mode);

// Holds off the captures of a graph, if it has any, while the program reads or edits its shape.
std::unique_lock<FastMutex> pause(const Graph& graph);

namespace detail {

inline constinit std::atomic<uint32_t> inProgress = 0;
inline bool any() { return inProgress.load(std::memory_order_relaxed) != 0; }

bool captureRecord(stream::Stream& stream, channel::Event& event, bool external);
bool captureWait(stream::Stream& stream, channel::Event& event, bool external);
void checkUnsafeCall();
void checkUncapturable(stream::Stream& stream);
void checkSynchronize(stream::Stream& stream);
void checkSynchronize(const device::Device& device);
void checkObserve(const channel::Event& event, bool waits);
void checkSynchronousTransfer(const stream::Stream& stream);

}  // namespace detail

// In a capture, events fork and join streams. Only an `external` record or wait becomes a node.

inline void recordEvent(stream::Stream& stream, channel::Event& event, bool external) {
  if (detail::any() && detail::captureRecord(stream, event, external)) return;
  stream.submit(work::EventRecord{&event});
}

inline void waitForEvent(stream::Stream& stream, channel::Event& event, bool external) {
  if (detail::any() && detail::captureWait(stream, event, external)) return;
  stream.submit(work::EventWait{&event});
}

// Each of these comes before a call that captures can forbid. If any do, it invalidates them and
// throws.

// One whose effect no graph would repeat, such as an allocation.
inline void checkUnsafeCall() {
  if (detail::any()) detail::checkUnsafeCall();
}

// Stream work that no node can hold.
inline void checkUncapturable(stream::Stream& stream) {
  if (detail::any()) detail::checkUncapturable(stream);
}

// A wait for, or query of, a stream or device.
template <class Target>
void checkSynchronize(Target& target) {
  if (detail::any()) detail::checkSynchronize(target);
}

// A query of an event, or if it `waits` a wait for it.
inline void checkObserve(const channel::Event& event, bool waits) {
  if (detail::any()) detail::checkObserve(event, waits);
}

// hipMemcpy, hipMemset and their kin, which use a default stream.
inline void checkSynchronousTransfer(const stream::Stream& stream) {
  if (detail::any()) detail::checkSynchronousTransfer(stream);
}

}  // namespace hipshot::graph::capture
