// Reads the GPUs' timestamps once traced work has finished, and hands them to the observers.

#pragma once

#include <memory>
#include <vector>

#include "channel/timeline.hpp"
#include "trace/cause.hpp"
#include "trace/records.hpp"

namespace hipshot::channel {

// Work that an observer wants. It keeps its signals from serving again until they have been read.
class TracedWork {
 public:
  TracedWork(const trace::Cause& cause, uint32_t stream) : cause(cause), stream(stream) {}
  TracedWork(const TracedWork&) = delete;
  TracedWork& operator=(const TracedWork&) = delete;
  virtual ~TracedWork() = default;

  virtual bool isFinished() const = 0;
  // Adds its activities, with their times.
  virtual void read(std::vector<trace::Activity>& activities) const = 0;
  virtual size_t signalCount() const { return 1; }

  // The graph that it belongs to, if any.
  struct Membership {
    bool isOfGraph = false;
    trace::GraphId graph = 0;
    uint64_t launch = 0;
    bool endsLaunch = false;
  };
  virtual Membership membership() const { return {}; }

  const trace::Cause cause;
  const uint32_t stream;  // its timeline's streamNumber
};

namespace collector {

// The work of one timeline must finish in the order in which it is added. Work without one has
// finished, and is delivered before any that finishes later. A channel's lock may be held. If
// memory is short, the observers lose the work, and the result is false.
bool add(const Timeline* timeline, std::unique_ptr<TracedWork> work) noexcept;

// Delivers all that has finished, which also happens unprompted, within 20 ms. No lock may be held.
void collect() noexcept;

// Whether so much is waiting that callers should collect, and so keep pace with the observers.
bool isBehind() noexcept;

// Says once that the observers have lost some work.
void reportLoss() noexcept;

}  // namespace collector
}  // namespace hipshot::channel
