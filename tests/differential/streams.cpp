#include "streams.hpp"

#include <fmt/format.h>

#include <thread>
#include <utility>

namespace hipshot::differential {
namespace {

using enum Stream::Kind;

Objects object(size_t number) { return Objects().set(number); }

bool areOrderedImplicitly(const Stream& one, const Stream& other) {
  return one.gpu == other.gpu && ((one.kind == Null && other.kind == Blocking) ||
                                  (one.kind == Blocking && other.kind == Null));
}

template <class Handle>
void poll(hipError_t (*query)(Handle), Handle handle) {
  hipError_t answer = hipSuccess;
  while ((answer = query(handle)) == hipErrorNotReady) {
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  tools::checkHip(answer, "a query");
}

}  // namespace

Streams::Streams(Writer& writer) : writer_(writer) {
  const size_t count = writer.gpus + 1 + writer.below(kMaxStreams - writer.gpus);
  for (size_t index = 0; index < count; ++index) {
    if (std::cmp_less(index, writer.gpus)) {
      streams_.push_back({index, static_cast<int>(index), Null, object(index)});
      continue;
    }
    const int gpu = static_cast<int>(writer.below(writer.gpus));
    streams_.push_back({index, gpu, writer.oneIn(4) ? Blocking : NonBlocking, object(index)});
    if (streams_.back().kind == Blocking) streams_[gpu].objects.set(index);
    create(streams_.back());
  }
  for (size_t index = 0; index < writer.gpus * kEventsPerGpu; ++index) {
    events_.push_back(
        {index, static_cast<int>(index / kEventsPerGpu), object(kMaxStreams + index)});
    create(events_.back());
  }
  create(unwatched_);
}

void Streams::create(Stream& stream) {
  const unsigned flags = stream.kind == Blocking ? hipStreamDefault : hipStreamNonBlocking;
  const int priority = writer_.oneIn(8) ? -1 : 0;
  writer_.step(stream.gpu, stream.objects,
               fmt::format("create stream {} on GPU {}, flags {}, priority {}", stream.index,
                           stream.gpu, flags, priority),
               [&stream, flags, priority] {
                 HIP_CALL(hipStreamCreateWithPriority, &stream.handle, flags, priority);
               });
}

void Streams::create(Event& event) {
  event.isTimed = writer_.oneIn(3);
  event.isCaptured = false;
  event.clock = {};
  const unsigned flags = (event.isTimed ? hipEventDefault : hipEventDisableTiming) |
                         (writer_.oneIn(4) ? hipEventBlockingSync : hipEventDefault);
  writer_.step(event.gpu, event.objects,
               fmt::format("create event {} on GPU {}, flags {}", event.index, event.gpu, flags),
               [&event, flags] { HIP_CALL(hipEventCreateWithFlags, &event.handle, flags); });
}

void Streams::destroyAll() {
  writer_.step(0, Objects().set(), "destroy the streams and events", [this] {
    for (const Event& event : events_) HIP_CALL(hipEventDestroy, event.handle);
    HIP_CALL(hipEventDestroy, unwatched_.handle);
    for (const Stream& stream : streams_) {
      if (stream.handle != nullptr) HIP_CALL(hipStreamDestroy, stream.handle);
    }
  });
}

Stream& Streams::anyOn(int gpu) {
  Stream* stream = &any();
  while (stream->gpu != gpu) stream = &any();
  return *stream;
}

Stream& Streams::anyCreated() {
  return streams_[writer_.gpus + writer_.below(streams_.size() - writer_.gpus)];
}

Event& Streams::otherEvent(int gpu) {
  return events_[gpu * kEventsPerGpu + 1 + writer_.below(kEventsPerGpu - 1)];
}

void Streams::admit(Stream& stream, const Access& access, Clock implied, const Event* awaited) {
  Clock needed;
  for (Cell cell = 0; cell < kCellCount; ++cell) {
    if (access.reads[cell]) needed.merge(histories_[cell].writes);
    if (access.writes[cell]) needed.merge(histories_[cell].all);
  }
  for (const Stream& other : streams_) {
    if (areOrderedImplicitly(stream, other)) implied.merge(other.lastWork);
  }
  // Following a stream can record `awaited` anew, and so undo what it seemed to settle.
  for (size_t other = 0; other < streams_.size();) {
    Clock known = stream.clock;
    known.merge(implied);
    if (awaited != nullptr) known.merge(awaited->clock);
    if (known.counts[other] >= needed.counts[other]) {
      ++other;
    } else {
      follow(stream, streams_[other], needed.counts[other]);
      other = 0;
    }
  }
  stream.clock.merge(implied);
  if (awaited != nullptr) stream.clock.merge(awaited->clock);
  const uint32_t now = ++stream.clock.counts[stream.index];
  stream.lastWork = stream.clock;
  for (Cell cell = 0; cell < kCellCount; ++cell) {
    if (access.writes[cell]) histories_[cell].writes.counts[stream.index] = now;
    if (access.reads[cell] || access.writes[cell]) histories_[cell].all.counts[stream.index] = now;
  }
}

// Puts the follower's later work after the leader's first `count` operations.
void Streams::follow(Stream& follower, Stream& leader, uint32_t count) {
  for (Event& event : events_) {
    if (!event.isCaptured && event.clock.counts[leader.index] >= count && !writer_.oneIn(4)) {
      return followEvent(follower, event);
    }
  }
  if (waitsOnHost()) return followOnHost(follower, leader);
  Event& event = writer_.oneIn(4) ? eventForNodes(leader.gpu) : otherEvent(leader.gpu);
  record(event, leader);
  followEvent(follower, event);
}

void Streams::followEvent(Stream& follower, Event& event) {
  if (!waitsOnHost()) return wait(follower, event);
  const bool polls = writer_.oneIn(2);
  writer_.step(event.gpu, event.objects | follower.objects,
               fmt::format("{} event {}", polls ? "poll" : "synchronize", event.index),
               [&event, polls] {
                 if (polls) return poll(hipEventQuery, event.handle);
                 HIP_CALL(hipEventSynchronize, event.handle);
               });
  follower.clock.merge(event.clock);
}

void Streams::followOnHost(Stream& follower, Stream& leader) {
  if (writer_.oneIn(4)) {
    writer_.step(leader.gpu, Objects().set(), fmt::format("synchronize GPU {}", leader.gpu),
                 [] { perf::finishAll(); });
  } else {
    const bool polls = writer_.oneIn(2);
    writer_.step(leader.gpu, leader.objects | follower.objects,
                 fmt::format("{} stream {}", polls ? "poll" : "synchronize", leader.index),
                 [&leader, polls] {
                   if (polls) return poll(hipStreamQuery, leader.handle);
                   HIP_CALL(hipStreamSynchronize, leader.handle);
                 });
  }
  follower.clock.merge(leader.clock);
}

void Streams::record(Event& event, Stream& stream) {
  writer_.step(stream.gpu, event.objects | stream.objects,
               fmt::format("record event {} in stream {}", event.index, stream.index),
               [&] { HIP_CALL(hipEventRecord, event.handle, stream.handle); });
  event.clock = stream.clock;
  event.isCaptured = false;
}

void Streams::wait(Stream& stream, Event& event) {
  writer_.step(stream.gpu, event.objects | stream.objects,
               fmt::format("stream {} waits for event {}", stream.index, event.index),
               [&] { HIP_CALL(hipStreamWaitEvent, stream.handle, event.handle, 0); });
  stream.clock.merge(event.clock);
}

// The successor waits for its predecessor, and so can go on with its clock.
void Streams::replace(Stream& stream) {
  Event& event = otherEvent(stream.gpu);
  record(event, stream);
  writer_.step(stream.gpu, stream.objects, fmt::format("destroy stream {}", stream.index),
               [&stream] { HIP_CALL(hipStreamDestroy, stream.handle); });
  create(stream);
  wait(stream, event);
  // A null stream need not wait for a blocking stream that is gone.
  stream.lastWork = {};
}

void Streams::replace(Event& event) {
  writer_.step(event.gpu, event.objects, fmt::format("destroy event {}", event.index),
               [&event] { HIP_CALL(hipEventDestroy, event.handle); });
  create(event);
}

// Work that goes to two streams in turn has them hand over to each other.
void Streams::enqueueWork() {
  Stream& one = any();
  Stream& other = writer_.oneIn(4) ? any() : one;
  for (size_t count = writer_.anyLength(4, 400); count > 0; --count) {
    Stream& stream = count % 2 == 0 ? one : other;
    const Work* work = writer_.makeWork(writer_.anyKind(), stream.gpu);
    if (work == nullptr) continue;
    admit(stream, work->access());
    writer_.step(stream.gpu, stream.objects,
                 fmt::format("stream {}: {}", stream.index, work->text()),
                 [work, &stream] { work->enqueue(stream.handle); });
    work->applyTo(writer_.model);
  }
}

// It counts as an operation of the stream that it waits for, which must not be one that would have
// waited for others only if it had been given work.
void Streams::workOnHost() {
  Stream& stream = anyCreated();
  if (stream.kind != NonBlocking) return;
  const Work* work = writer_.makeWork(Work::Kind::HostCall, stream.gpu);
  admit(stream, work->access());
  writer_.step(
      stream.gpu, stream.objects,
      fmt::format("synchronize stream {}, then in this thread a {}", stream.index, work->text()),
      [work, &stream] {
        HIP_CALL(hipStreamSynchronize, stream.handle);
        work->mix.apply();
      });
  work->applyTo(writer_.model);
}

void Streams::copySynchronously() {
  Stream& null = streams_[writer_.below(writer_.gpus)];
  const Work* copy = writer_.makeWork(Work::Kind::Copy, null.gpu);
  if (copy == nullptr) return;
  admit(null, copy->access());
  writer_.step(null.gpu, Objects().set(), "synchronous " + copy->text(), [copy] {
    HIP_CALL(hipMemcpy, copy->mix.output, copy->mix.first, sizeof(unsigned), hipMemcpyDefault);
  });
  copy->applyTo(writer_.model);
}

// What no work asks for yet. Later work relies on it where it can.
void Streams::synchronizeIdly() {
  Stream& stream = any();
  Event& event = writer_.anyOf(events_);
  if (event.gpu == stream.gpu && writer_.oneIn(2)) return record(event, stream);
  if (!event.isCaptured) wait(stream, event);
}

}  // namespace hipshot::differential
