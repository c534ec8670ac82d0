// From the handles of streams and events to their objects, with HIP's codes for bad ones.

#pragma once

#include "abi/call.hpp"
#include "channel/event.hpp"
#include "stream/stream.hpp"

namespace hipshot::abi {

// Also takes null, hipStreamLegacy and hipStreamPerThread, which mean the current device's.
inline stream::Stream& streamOf(hipStream_t handle,
                                hipError_t ifUnknown = hipErrorContextIsDestroyed) {
  if (stream::Stream* stream = stream::Stream::find(handle)) return *stream;
  if (handle == hipStreamPerThread) return stream::Stream::perThreadOf(currentDevice());
  require(handle == nullptr || handle == hipStreamLegacy, ifUnknown, "no stream has that handle");
  return stream::Stream::nullOf(currentDevice());
}

// The stream that a handle means to an entry point whose name ends in _spt.
inline hipStream_t perThreadIfNull(hipStream_t handle) {
  return handle == nullptr ? hipStreamPerThread : handle;
}

inline channel::Event& eventOf(hipEvent_t handle, hipError_t ifUnknown = hipErrorInvalidHandle) {
  channel::Event* event = channel::Event::find(handle);
  require(event != nullptr, ifUnknown, "no event has that handle");
  return *event;
}

}  // namespace hipshot::abi
