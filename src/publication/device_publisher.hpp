#pragma once

#include <map>
#include <mutex>

#include "code/kernel.hpp"
#include "device/queue_pool.hpp"
#include "publication/publisher_script.hpp"

namespace hipshot::publication {

// One GPU's publisher kernel, and the queues that it writes to.
//
// Each normal queue has an annex: up to four private queues, made on demand. A launch parks the
// normal queue at a barrier until its graph has finished in the annex, so an annex has one user at
// a time and its rings have one producer.
//
// Lifetime:  that of the process, through device::stateOf().
// Threading: any thread may call it.
class DevicePublisher {
 public:
  explicit DevicePublisher(device::Device& device);

  // A dispatch of the kernel, for a script::Annex::Arguments that the GPU can read.
  aql::Packet packet(const void* arguments) const;

  // The queue's annex, with that many rings ready. Null if the kernel cannot publish for the queue.
  script::Annex* annexOf(const device::Queue& queue, uint32_t rings);

 private:
  struct Annex {
    Annex(const DevicePublisher& publisher, device::Device& device);
    script::Annex* forKernel() const { return reinterpret_cast<script::Annex*>(memory.get()); }

    device::RawMemory memory;
    device::QueuePool queues;
    uint32_t readyRings = 0;
  };

  device::Device& device_;
  const code::Kernel& kernel_;
  std::mutex mutex_;
  std::map<const device::Queue*, Annex> annexes_;
};

}  // namespace hipshot::publication
