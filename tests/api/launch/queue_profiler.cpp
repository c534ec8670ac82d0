// A ROCr tool that sees packets as a profiler does: through a proxy in place of each queue.

#define AMD_INTERNAL_BUILD  // Without it, the header looks for its siblings in ROCr's source tree.
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <cstdint>
#include <span>

namespace {

AmdExtTable* extensions = nullptr;
std::atomic<uint64_t> dispatches = 0;
void (*watcher)(void* data, const void* arguments) = nullptr;
void* watcherData = nullptr;

void record(const void* packets, uint64_t count, uint64_t /*index*/, void* /*data*/,
            hsa_amd_queue_intercept_packet_writer forward) {
  for (const auto& packet :
       std::span(static_cast<const hsa_kernel_dispatch_packet_t*>(packets), count)) {
    const int type = packet.header & 0xff;
    const int vendorFormat = type == HSA_PACKET_TYPE_VENDOR_SPECIFIC ? packet.setup & 0xff : 0;
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH || vendorFormat == 3 || vendorFormat == 4) {
      ++dispatches;
      if (watcher != nullptr) watcher(watcherData, packet.kernarg_address);
    }
  }
  forward(packets, count);
}

hsa_status_t createProxy(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type,
                         void (*onError)(hsa_status_t, hsa_queue_t*, void*), void* data,
                         uint32_t privateBytes, uint32_t groupBytes, hsa_queue_t** queue) {
  const hsa_status_t status = extensions->hsa_amd_queue_intercept_create_fn(
      agent, size, type, onError, data, privateBytes, groupBytes, queue);
  if (status != HSA_STATUS_SUCCESS) return status;
  return extensions->hsa_amd_queue_intercept_register_fn(*queue, record, nullptr);
}

}  // namespace

extern "C" bool OnLoad(HsaApiTable* table, uint64_t /*version*/, uint64_t /*failures*/,
                       const char* const* /*failedTools*/) {
  extensions = table->amd_ext_;
  table->core_->hsa_queue_create_fn = createProxy;
  return true;
}

extern "C" uint64_t profiledDispatches() { return dispatches; }

// The watcher is called for each dispatch, by the thread that rings its doorbell. Null ends that.
extern "C" void watchDispatches(decltype(watcher) watch, void* data) {
  watcher = watch;
  watcherData = data;
}
