#pragma once

#include <atomic>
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

  FastMutex lock;  // guards the next three
  aql::Ring ring;
  // Those who have found the ring full, in order of arrival. Only the first may publish.
  Fifo<const void*> line;
  uint64_t wakeUpEnd = 0;  // the write index after the latest packet that tells of free room

  std::atomic<Claims> claims;
  Device& device;
  const Handle handle;
};

}  // namespace hipshot::device
