// The three ways that the memory entry points run. `describe` takes the stream's device and returns
// the operation, or its pieces.

#pragma once

#include <algorithm>

#include "abi/handles.hpp"
#include "abi/memory/transfers.hpp"
#include "graph/store/capture.hpp"

namespace hipshot::abi {

void submitAsynchronous(stream::Stream& stream, const work::Operation& operation);
void submitSynchronous(stream::Stream& stream, const work::Operation& operation);

inline void submitSynchronous(stream::Stream& stream, std::span<const work::Operation> pieces) {
  for (const work::Operation& piece : pieces) submitSynchronous(stream, piece);
}

// A call whose name ends in Async. A capturing stream records it.
template <class Describe>
hipError_t enqueue(hipStream_t handle, Describe&& describe,
                   std::source_location where = std::source_location::current()) {
  return call(
      [&] {
        stream::Stream& stream = streamOf(handle);
        submitAsynchronous(stream, describe(&stream.device()));
      },
      where);
}

// A synchronous copy or fill, on the null stream or hipStreamPerThread.
template <class Describe>
hipError_t perform(hipStream_t handle, Describe&& describe,
                   std::source_location where = std::source_location::current()) {
  return call(
      [&] {
        stream::Stream& stream = streamOf(handle);
        graph::capture::checkSynchronousTransfer(stream);
        submitSynchronous(stream, describe(&stream.device()));
      },
      where);
}

// A call that allocates or frees at once, which a graph could not replay.
template <class Body>
hipError_t manageMemory(Body&& body, std::source_location where = std::source_location::current()) {
  return call(
      [&] {
        graph::capture::checkUnsafeCall();
        return body();
      },
      where);
}

// Makes the later work of `waiter` wait for all that `leader` has been given.
void follow(stream::Stream& waiter, stream::Stream& leader);

}  // namespace hipshot::abi
