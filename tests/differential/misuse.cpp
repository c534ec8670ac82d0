#include "misuse.hpp"

#include <fmt/format.h>

namespace hipshot::differential {
namespace {

struct Misuser {
  void refusal(std::string_view text, hipError_t expected, std::function<hipError_t()> call) const {
    writer.refusal(stream.gpu, objects, fmt::format("stream {}: {}", stream.index, text), expected,
                   std::move(call));
  }

  // The capture's kernel must never run.
  void beginCapture() {
    objects.set();
    writer.step(stream.gpu, objects, fmt::format("stream {}: capture a kernel", stream.index),
                [&stream = stream, &work = work] {
                  HIP_CALL(hipStreamBeginCapture, stream.handle, hipStreamCaptureModeGlobal);
                  work.enqueue(stream.handle);
                });
  }

  void endCapture(hipError_t expected) const {
    refusal("end the capture", expected, [&stream = stream] {
      hipGraph_t graph = nullptr;
      return hipStreamEndCapture(stream.handle, &graph);
    });
  }

  void launchWith(dim3 block, size_t sharedBytes, hipError_t expected) const {
    refusal(fmt::format("launch a block of {} that shares {} bytes", block.x, sharedBytes),
            expected, [=, &stream = stream, mix = work.mix]() mutable {
              void* argument = &mix;
              return hipLaunchKernel(mixKernel(false), 1, block, &argument, sharedBytes,
                                     stream.handle);
            });
  }

  void copyFromNull() const {
    refusal("copy from a null pointer", hipErrorInvalidValue, [&stream = stream, &work = work] {
      return hipMemcpyAsync(work.mix.output, nullptr, 4, hipMemcpyDefault, stream.handle);
    });
  }

  void fillPastTheEnd() const {
    refusal("fill past the allocation", hipErrorInvalidValue, [&stream = stream, &work = work] {
      return hipMemsetAsync(work.mix.output, 0, size_t{1} << 30, stream.handle);
    });
  }

  void launchNullExec() const {
    refusal("launch a null exec", hipErrorInvalidValue,
            [&stream = stream] { return hipGraphLaunch(nullptr, stream.handle); });
  }

  void timeUntimedEvent() {
    Event& event = streams.otherEvent(stream.gpu);
    if (event.isTimed) return;
    streams.record(event, stream);
    objects |= event.objects;
    refusal("time an event without timing", hipErrorInvalidHandle, [&event] {
      float milliseconds = 0;
      return hipEventElapsedTime(&milliseconds, event.handle, event.handle);
    });
  }

  void captureTwice() {
    beginCapture();
    refusal("capture it again", hipErrorIllegalState, [&stream = stream] {
      return hipStreamBeginCapture(stream.handle, hipStreamCaptureModeGlobal);
    });
    writer.step(stream.gpu, objects, "end the capture and drop its graph", [&stream = stream] {
      hipGraph_t graph = nullptr;
      HIP_CALL(hipStreamEndCapture, stream.handle, &graph);
      HIP_CALL(hipGraphDestroy, graph);
    });
  }

  void synchronizeInCapture() {
    beginCapture();
    refusal("synchronize it", hipErrorStreamCaptureUnsupported,
            [&stream = stream] { return hipStreamSynchronize(stream.handle); });
    endCapture(hipErrorStreamCaptureInvalidated);
  }

  void leaveForkUnjoined() {
    Stream& fork = streams.anyCreated();
    if (&fork == &stream || fork.gpu != stream.gpu) return;
    Event& event = streams.otherEvent(stream.gpu);
    event.isCaptured = true;
    beginCapture();
    writer.step(stream.gpu, objects, fmt::format("fork a kernel into stream {}", fork.index),
                [&stream = stream, &work = work, &fork, &event] {
                  HIP_CALL(hipEventRecord, event.handle, stream.handle);
                  HIP_CALL(hipStreamWaitEvent, fork.handle, event.handle, 0);
                  work.enqueue(fork.handle);
                });
    endCapture(hipErrorStreamCaptureUnjoined);
  }

  void launchInDestroyedStream() const {
    refusal("launch in a destroyed stream", hipErrorInvalidValue, [mix = work.mix]() mutable {
      hipStream_t destroyed = perf::makeStream().release();
      HIP_CALL(hipStreamDestroy, destroyed);
      void* argument = &mix;
      return hipLaunchKernel(mixKernel(false), 1, 1, &argument, 0, destroyed);
    });
  }

  Writer& writer;
  Streams& streams;
  Stream& stream = streams.anyCreated();
  Objects objects = stream.objects;
  const Work& work = *writer.makeWork(Work::Kind::Kernel, stream.gpu);
};

}  // namespace

void misuseStream(Writer& writer, Streams& streams) {
  Misuser misuser{writer, streams};
  switch (writer.below(writer.suitsStock ? 7 : 11)) {
    case 0: return misuser.launchWith(1, 1 << 20, hipErrorInvalidValue);
    case 1: return misuser.copyFromNull();
    case 2: return misuser.fillPastTheEnd();
    case 3: return misuser.launchNullExec();
    case 4: return misuser.timeUntimedEvent();
    case 5: return misuser.captureTwice();
    case 6: return misuser.endCapture(hipErrorIllegalState);
    case 7: return misuser.synchronizeInCapture();
    case 8: return misuser.leaveForkUnjoined();
    case 9: return misuser.launchWith(2048, 0, hipErrorInvalidConfiguration);
    default: return misuser.launchInDestroyedStream();
  }
}

}  // namespace hipshot::differential
