// Streams, and the host functions that run in their order.

#include <algorithm>
#include <memory>

#include "abi/handles.hpp"
#include "graph/store/capture.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

constexpr int kGreatestPriority = -1;
constexpr int kLeastPriority = 1;

// The arguments of one call of a stream callback, which frees them.
struct Callback {
  hipStreamCallback_t function;
  hipStream_t stream;
  void* data;

  static void runOnce(void* self) {
    const std::unique_ptr<Callback> callback(static_cast<Callback*>(self));
    callback->function(callback->stream, hipSuccess, callback->data);
  }
};

// A stream that the host is about to wait for or query.
stream::Stream& observed(hipStream_t handle) {
  stream::Stream& stream = streamOf(handle);
  graph::capture::checkSynchronize(stream);
  return stream;
}

// No semaphore can be imported, so only an empty list is valid.
hipError_t useSemaphores(const hipExternalSemaphore_t* semaphores, const void* params,
                         unsigned count, hipStream_t stream,
                         std::source_location where = std::source_location::current()) {
  return call(
      [&] {
        require(semaphores != nullptr && params != nullptr, "a required pointer is null");
        streamOf(stream, hipErrorInvalidValue);
        require(count == 0, hipErrorNotSupported, "external semaphores are not supported");
      },
      where);
}

}  // namespace

hipError_t hipDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  return call([&] {
    if (leastPriority != nullptr) *leastPriority = kLeastPriority;
    if (greatestPriority != nullptr) *greatestPriority = kGreatestPriority;
  });
}

hipError_t hipStreamCreateWithPriority(hipStream_t* stream, unsigned flags, int priority) {
  return call([&] {
    hipStream_t& created = deref(stream);
    require(flags == hipStreamDefault || flags == hipStreamNonBlocking, "unknown stream flags");
    const int clamped = std::clamp(priority, kGreatestPriority, kLeastPriority);
    created = stream::Stream::create(currentDevice(), flags, clamped).handle();
  });
}

hipError_t hipStreamCreateWithFlags(hipStream_t* stream, unsigned flags) {
  return hipStreamCreateWithPriority(stream, flags, 0);
}

hipError_t hipStreamCreate(hipStream_t* stream) {
  return hipStreamCreateWithFlags(stream, hipStreamDefault);
}

hipError_t hipExtStreamCreateWithCUMask(hipStream_t* stream, uint32_t words, const uint32_t* mask) {
  return call([&] {
    require(stream != nullptr, hipErrorInvalidHandle, "there is no room for the stream's handle");
    require(mask != nullptr && words != 0, "the mask is null or empty");
    device::Device& device = currentDevice();
    *stream =
        stream::Stream::createMasked(device, device::UnitMask(device, {mask, words})).handle();
  });
}

hipError_t hipExtStreamGetCUMask(hipStream_t stream, uint32_t words, uint32_t* mask) {
  return call([&] {
    const device::UnitMask units = streamOf(stream).mask();
    require(mask != nullptr && words >= units.words().size(), "there is no room for the mask");
    std::fill(std::ranges::copy(units.words(), mask).out, mask + words, 0);
  });
}

hipError_t hipStreamDestroy(hipStream_t stream) {
  return call([&] {
    require(stream != nullptr && stream != hipStreamLegacy && stream != hipStreamPerThread,
            hipErrorInvalidHandle, "a default stream cannot be destroyed");
    streamOf(stream).destroy();
  });
}

hipError_t hipStreamQuery(hipStream_t stream) {
  return call([&] { return observed(stream).query() ? hipSuccess : hipErrorNotReady; });
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
  return call([&] { observed(stream).synchronize(); });
}

hipError_t hipDeviceSynchronize() {
  return call([] {
    graph::capture::checkSynchronize(currentDevice());
    channel::Channel::synchronizeAll(currentDevice());
  });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return call([&] {
    require(flags == hipEventWaitDefault || flags == hipEventWaitExternal, "unknown wait flags");
    channel::Event& awaited = eventOf(event);
    stream::Stream& waiter = streamOf(stream, hipErrorInvalidHandle);
    graph::capture::waitForEvent(waiter, awaited, flags == hipEventWaitExternal);
  });
}

hipError_t hipLaunchHostFunc(hipStream_t stream, hipHostFn_t function, void* data) {
  return call([&] {
    require(function != nullptr, "the host function is null");
    streamOf(stream).submit(work::HostCall{function, data});
  });
}

hipError_t hipStreamAddCallback(hipStream_t stream, hipStreamCallback_t function, void* data,
                                unsigned flags) {
  return call([&] {
    require(function != nullptr, "the callback is null");
    require(flags == 0, "a callback takes no flags");
    stream::Stream& target = streamOf(stream);
    graph::capture::checkUncapturable(target);  // A callback runs only once.
    auto callback = std::make_unique<Callback>(function, stream, data);
    target.submit(work::HostCall{Callback::runOnce, callback.get()});
    std::ignore = callback.release();
  });
}

hipError_t hipSignalExternalSemaphoresAsync(const hipExternalSemaphore_t* semaphores,
                                            const hipExternalSemaphoreSignalParams* params,
                                            unsigned count, hipStream_t stream) {
  return useSemaphores(semaphores, params, count, stream);
}

hipError_t hipWaitExternalSemaphoresAsync(const hipExternalSemaphore_t* semaphores,
                                          const hipExternalSemaphoreWaitParams* params,
                                          unsigned count, hipStream_t stream) {
  return useSemaphores(semaphores, params, count, stream);
}

hipError_t hipStreamGetFlags(hipStream_t stream, unsigned* flags) {
  return call([&] {
    unsigned& answer = deref(flags);
    require(stream != nullptr, "the null stream has no flags");
    answer = streamOf(stream).flags();
  });
}

hipError_t hipStreamGetPriority(hipStream_t stream, int* priority) {
  return call([&] {
    int& answer = deref(priority);
    answer = streamOf(stream).priority();
  });
}

hipError_t hipStreamGetDevice(hipStream_t stream, hipDevice_t* device) {
  return call([&] {
    hipDevice_t& answer = deref(device);
    answer = streamOf(stream).device().ordinal;
  });
}

// Profilers call it from within other calls, so it leaves the last error alone.
int hipGetStreamDeviceId(hipStream_t stream) {
  try {
    return streamOf(stream).device().ordinal;
  } catch (const std::exception&) {
    return -1;
  }
}

hipError_t hipStreamQuery_spt(hipStream_t stream) {
  return hipStreamQuery(perThreadIfNull(stream));
}

hipError_t hipStreamSynchronize_spt(hipStream_t stream) {
  return hipStreamSynchronize(perThreadIfNull(stream));
}

hipError_t hipStreamWaitEvent_spt(hipStream_t stream, hipEvent_t event, unsigned flags) {
  return hipStreamWaitEvent(perThreadIfNull(stream), event, flags);
}

hipError_t hipLaunchHostFunc_spt(hipStream_t stream, hipHostFn_t function, void* data) {
  return hipLaunchHostFunc(perThreadIfNull(stream), function, data);
}

hipError_t hipStreamAddCallback_spt(hipStream_t stream, hipStreamCallback_t function, void* data,
                                    unsigned flags) {
  return hipStreamAddCallback(perThreadIfNull(stream), function, data, flags);
}

hipError_t hipStreamGetFlags_spt(hipStream_t stream, unsigned* flags) {
  return hipStreamGetFlags(perThreadIfNull(stream), flags);
}

hipError_t hipStreamGetPriority_spt(hipStream_t stream, int* priority) {
  return hipStreamGetPriority(perThreadIfNull(stream), priority);
}
