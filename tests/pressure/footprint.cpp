#include "footprint.hpp"

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>
#include <malloc.h>

#include <atomic>

#include "perftests/this_process.hpp"
#include "pressure.hpp"

namespace {

std::atomic<int64_t> liveSignals = 0;
std::atomic<int64_t> liveQueues = 0;
std::atomic<const hsa_queue_t*> cooperativeQueue = nullptr;

// Passes a call on to ROCr, and changes the count if it succeeds.
template <auto kFunction>
hsa_status_t counted(const char* name, std::atomic<int64_t>& count, int change, auto... arguments) {
  static const auto inRocr = reinterpret_cast<decltype(kFunction)>(dlsym(RTLD_NEXT, name));
  const hsa_status_t status = inRocr(arguments...);
  if (status == HSA_STATUS_SUCCESS) count += change;
  return status;
}

}  // namespace

hsa_status_t hsa_signal_create(hsa_signal_value_t initial_value, uint32_t num_consumers,
                               const hsa_agent_t* consumers, hsa_signal_t* signal) {
  return counted<hsa_signal_create>(__func__, liveSignals, 1, initial_value, num_consumers,
                                    consumers, signal);
}

hsa_status_t hsa_amd_signal_create(hsa_signal_value_t initial_value, uint32_t num_consumers,
                                   const hsa_agent_t* consumers, uint64_t attributes,
                                   hsa_signal_t* signal) {
  return counted<hsa_amd_signal_create>(__func__, liveSignals, 1, initial_value, num_consumers,
                                        consumers, attributes, signal);
}

hsa_status_t hsa_signal_destroy(hsa_signal_t signal) {
  return counted<hsa_signal_destroy>(__func__, liveSignals, -1, signal);
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                              void (*callback)(hsa_status_t, hsa_queue_t*, void*), void* data,
                              uint32_t private_segment_size, uint32_t group_segment_size,
                              hsa_queue_t** queue) {
  const hsa_status_t status =
      counted<hsa_queue_create>(__func__, liveQueues, 1, agent, size, type, callback, data,
                                private_segment_size, group_segment_size, queue);
  if (status == HSA_STATUS_SUCCESS && type == HSA_QUEUE_TYPE_COOPERATIVE) cooperativeQueue = *queue;
  return status;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t* queue) {
  return counted<hsa_queue_destroy>(__func__, liveQueues, -1, queue);
}

namespace pressure {

Footprint Footprint::now() { return {hipshot::perf::residentBytes(), liveSignals, liveQueues}; }

Footprint Footprint::operator-(const Footprint& earlier) const {
  return {bytes - earlier.bytes, signals - earlier.signals, queues - earlier.queues};
}

bool Footprint::isWithin(const Footprint& limit) const {
  return bytes <= limit.bytes && signals <= limit.signals && queues <= limit.queues;
}

std::ostream& operator<<(std::ostream& out, const Footprint& footprint) {
  return out << footprint.bytes / 1024 << " KiB, " << footprint.signals << " signals and "
             << footprint.queues << " queues";
}

void checkReturnsTo(const Footprint& before, const Footprint& allowed) {
  Footprint kept;
  eventually([&] {
    malloc_trim(0);  // What the runtime has freed is not held against it.
    kept = Footprint::now() - before;
    return kept.isWithin(allowed);
  });
  CAPTURE(kept, allowed);
  CHECK(kept.isWithin(allowed));
}

uint64_t packetsInCooperativeQueue() {
  const hsa_queue_t* queue = cooperativeQueue;
  return queue != nullptr ? hsa_queue_load_write_index_scacquire(queue) : 0;
}

}  // namespace pressure
