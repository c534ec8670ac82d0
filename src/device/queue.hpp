#pragma once

#include <atomic>
#include <chrono>
#include <map>
#include <memory>

#include "aql/ring.hpp"
#include "base/fast_mutex.hpp"
#include "base/fifo.hpp"

namespace hipshot::device {

class Device;

// Who has work in a queue, or is about to have.
struct alignas(8) Claims {
  uint32_t streams = 0;
  // Side lanes of graphs. These begin with a wait for their stream, which holds up all behind it.
  uint16_t sideLanes = 0;
  // Its one stream has a value wait there, and nobody else may join.
  uint16_t isExclusive = 0;

  bool isFree() const { return streams == 0 && sideLanes == 0; }
};

// A hardware queue.
//
// Threading: whoever holds the locks of several takes them in order of address.
struct alignas(64) Queue {
  struct Destroy {
    void operator()(hsa_queue_t* queue) const { hsa_queue_destroy(queue); }
  };
  using Handle = std::unique_ptr<hsa_queue_t, Destroy>;

  Queue(Device& device, Handle queue, aql::Ring::Producers producers)
      : ring(queue.get(), producers,
             aql::isProxy(*queue) ? aql::Ring::Consumer::Proxy : aql::Ring::Consumer::Gpu),
        device(device),
        handle(std::move(queue)) {}

  // Work that is meant for it, but cannot be published yet. See channel/seniority.hpp.
  struct Backlog {
    explicit Backlog(std::chrono::steady_clock::time_point stuckSince) : stuckSince(stuckSince) {}

    std::chrono::steady_clock::time_point stuckSince;
    bool holdsOthersUp = false;
  };

  FastMutex lock;  // guards the next four
  aql::Ring ring;
  std::map<uint64_t, Backlog> backlogs;  // by the serial of each one's oldest work
  // Those who have found the ring full, in order of arrival. Only the first may publish.
  Fifo<const void*> line;
  uint64_t wakeUpEnd = 0;  // the write index after the latest packet that tells of free room

  std::atomic<Claims> claims;
  std::atomic<bool> hasBacklogs = false;
  Device& device;
  const Handle handle;
};

}  // namespace hipshot::device
