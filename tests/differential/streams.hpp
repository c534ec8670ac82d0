// A program's streams and events, and the model of what they order.
//
// Work may touch any cell. Where it would race with earlier work, one of HIP's ways of waiting is
// put in first. So programs are free of races, and the result depends on each of those waits.

#pragma once

#include "writer.hpp"

namespace hipshot::differential {

inline constexpr size_t kMaxStreams = 12;
inline constexpr size_t kEventsPerGpu = 3;
inline constexpr size_t kParcelObject = kMaxStreams + kMaxGpus * kEventsPerGpu;
inline constexpr size_t kFirstGraphObject = kParcelObject + 1;

// A vector clock: how many of each stream's operations are known to come before a point.
struct Clock {
  void merge(const Clock& other) {
    for (size_t i = 0; i < kMaxStreams; ++i) counts[i] = std::max(counts[i], other.counts[i]);
  }

  std::array<uint32_t, kMaxStreams> counts{};
};

// In these two, only steps touch `handle`, and only the generator the rest.
struct Stream {
  enum class Kind { Null, Blocking, NonBlocking };

  size_t index;
  int gpu;
  Kind kind;
  Objects objects;  // A null stream's include the blocking streams that it is ordered with.
  Clock clock;
  Clock lastWork;
  hipStream_t handle = nullptr;
};

struct Event {
  size_t index;
  int gpu;
  Objects objects;
  Clock clock;
  bool isTimed = false;
  bool isCaptured = false;  // Until it is recorded again, it means nothing to other streams.
  hipEvent_t handle = nullptr;
};

class Streams {
 public:
  // Writes the steps that create them.
  explicit Streams(Writer& writer);
  void destroyAll();

  Stream& any() { return writer_.anyOf(streams_); }
  Stream& anyOn(int gpu);
  Stream& anyCreated();  // not a null stream
  // Graph nodes use one event of each GPU, which is never captured or replaced.
  Event& eventForNodes(int gpu) { return events_.at(gpu * kEventsPerGpu); }
  Event& otherEvent(int gpu);
  // Any graph may record it anywhere, because nothing waits for it.
  Event& unwatchedEvent() { return unwatched_; }

  // Makes the stream wait for what `access` conflicts with, and counts one operation in it. The
  // caller writes that operation next, which by itself comes after `implied` and `awaited`.
  void admit(Stream& stream, const Access& access, Clock implied = {},
             const Event* awaited = nullptr);

  void record(Event& event, Stream& stream);
  void wait(Stream& stream, Event& event);
  // The host waits for it, in one of HIP's ways. The model counts on no order from that.
  void synchronize(Stream& stream) { followOnHost(stream, stream); }
  // Destroys it, with whatever is in flight, and creates another in its place.
  void replace(Stream& stream);
  void replace(Event& event);

  // Each writes one random action.
  void enqueueWork();
  void workOnHost();
  void copySynchronously();
  void synchronizeIdly();

 private:
  struct History {
    Clock writes;
    Clock all;
  };

  void create(Stream& stream);
  void create(Event& event);
  void follow(Stream& follower, Stream& leader, uint32_t count);
  void followEvent(Stream& follower, Event& event);
  bool waitsOnHost() { return writer_.oneIn(writer_.runsFarAhead ? 512 : 16); }
  void followOnHost(Stream& follower, Stream& leader);

  Writer& writer_;
  std::deque<Stream> streams_;  // the null streams first
  std::deque<Event> events_;
  Event unwatched_{.index = kMaxGpus * kEventsPerGpu, .objects = Objects().set()};
  std::vector<History> histories_{kCellCount};
};

}  // namespace hipshot::differential
