#include <bit>

#include "abi/handles.hpp"
#include "channel/host_wait.hpp"
#include "graph/store/capture.hpp"
#include "stream/events.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

void checkEventFlags(unsigned flags) {
  constexpr unsigned kReleases =
      hipEventReleaseToDevice | hipEventReleaseToSystem | hipEventDisableSystemFence;
  constexpr unsigned kOthers = hipEventBlockingSync | hipEventDisableTiming | hipEventInterprocess;
  require((flags & ~(kReleases | kOthers)) == 0, "unknown event flags");
  require(std::popcount(flags & kReleases) <= 1, "an event has one kind of release");
  require((flags & hipEventInterprocess) == 0 || (flags & hipEventDisableTiming) != 0,
          "an interprocess event cannot be timed");
}

Ref<channel::Marker> timedMarkerOf(const channel::Event& event) {
  require((event.flags() & hipEventDisableTiming) == 0, hipErrorInvalidHandle,
          "the event was created without timing");
  Ref<channel::Marker> marker = event.marker();
  require(static_cast<bool>(marker), hipErrorInvalidHandle, "the event has not been recorded");
  return marker;
}

}  // namespace

hipError_t hipEventCreateWithFlags(hipEvent_t* event, unsigned flags) {
  return call([&] {
    hipEvent_t& created = deref(event);
    checkEventFlags(flags);
    created = channel::Event::create(
        currentDevice(), flags,
        (flags & hipEventInterprocess) != 0 ? std::make_shared<channel::SharedEvent>() : nullptr);
  });
}

hipError_t hipEventCreate(hipEvent_t* event) {
  return hipEventCreateWithFlags(event, hipEventDefault);
}

hipError_t hipEventDestroy(hipEvent_t event) {
  return call([&] {
    eventOf(event, event == nullptr ? hipErrorInvalidHandle : hipErrorContextIsDestroyed).destroy();
  });
}

hipError_t hipEventRecordWithFlags(hipEvent_t event, hipStream_t stream, unsigned flags) {
  return call([&] {
    require(flags == hipEventRecordDefault || flags == hipEventRecordExternal,
            "unknown record flags");
    channel::Event& recorded = eventOf(event);
    stream::Stream& target = streamOf(stream);
    require(&recorded.device() == &target.device() || target.captured.capture,
            hipErrorInvalidHandle, "the event and the stream belong to different GPUs");
    graph::capture::recordEvent(target, recorded, flags == hipEventRecordExternal);
  });
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
  return hipEventRecordWithFlags(event, stream, hipEventRecordDefault);
}

hipError_t hipEventRecord_spt(hipEvent_t event, hipStream_t stream) {
  return hipEventRecord(event, perThreadIfNull(stream));
}

hipError_t hipEventQuery(hipEvent_t event) {
  return call([&] {
    const channel::Event& queried = eventOf(event);
    graph::capture::checkObserve(queried, false);
    return stream::query(queried) ? hipSuccess : hipErrorNotReady;
  });
}

hipError_t hipEventSynchronize(hipEvent_t event) {
  return call([&] {
    const channel::Event& awaited = eventOf(event);
    graph::capture::checkObserve(awaited, true);
    stream::synchronize(awaited);
  });
}

hipError_t hipEventElapsedTime(float* milliseconds, hipEvent_t start, hipEvent_t stop) {
  return call([&] {
    float& elapsed = deref(milliseconds);
    const channel::Event& first = eventOf(start);
    const channel::Event& second = eventOf(stop);
    require(&first.device() == &second.device(), hipErrorInvalidHandle,
            "the events belong to different GPUs");
    const Ref<channel::Marker> from = timedMarkerOf(first);
    const Ref<channel::Marker> to = timedMarkerOf(second);
    if (!channel::observe(from->isReached() && to->isReached())) return hipErrorNotReady;
    const auto nanoseconds = static_cast<int64_t>(to->nanoseconds() - from->nanoseconds());
    elapsed = static_cast<float>(static_cast<double>(nanoseconds) / 1e6);
    return hipSuccess;
  });
}

hipError_t hipIpcGetEventHandle(hipIpcEventHandle_t* handle, hipEvent_t event) {
  return call([&] {
    hipIpcEventHandle_t& result = deref(handle);
    const channel::SharedEvent* shared = eventOf(event, hipErrorInvalidValue).shared().get();
    require(shared != nullptr, hipErrorInvalidConfiguration,
            "the event was created without hipEventInterprocess");
    result = shared->handle();
  });
}

hipError_t hipIpcOpenEventHandle(hipEvent_t* event, hipIpcEventHandle_t handle) {
  return call([&] {
    hipEvent_t& opened = deref(event);
    opened = channel::Event::create(currentDevice(), hipEventInterprocess | hipEventDisableTiming,
                                    std::make_shared<channel::SharedEvent>(handle));
  });
}
