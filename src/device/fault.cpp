#include "device/fault.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/log.hpp"
#include "base/utility.hpp"
#include "device/device.hpp"
#include "device/suspects.hpp"

namespace hipshot::device {
namespace {

constinit std::atomic<const Error*> recordedFault = nullptr;

struct WatchedQueues {
  // Those of the GPU, or `stopped` alone if it is one. A profiler may have wrapped it in another.
  std::vector<Queue*> of(const Device& device, const hsa_queue_t* stopped = nullptr) const {
    std::vector<Queue*> found;
    for (Queue* queue : queues) {
      if (queue->handle.get() == stopped) return {queue};
      if (&queue->device == &device) found.push_back(queue);
    }
    return found;
  }

  std::mutex mutex;  // Whoever looks at the queues holds it, so that none is destroyed meanwhile.
  std::vector<Queue*> queues;
};

std::string blaming(const std::vector<std::string>& kernels) {
  if (kernels.empty()) return "";
  if (kernels.size() == 1) return " in " + kernels[0];
  return fmt::format(" in {}, or else in {}", kernels[0],
                     fmt::join(kernels.begin() + 1, kernels.end(), " or "));
}

struct QueueError {
  int status;
  hipError_t code;
  const char* cause;
  bool isRejection;  // The packet never started.
};

constexpr QueueError kQueueErrors[] = {
    {HSA_STATUS_ERROR_EXCEPTION, hipErrorLaunchFailure, "a trap or failed assertion", false},
    {HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION, hipErrorLaunchFailure, "an illegal instruction", false},
    {HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION, hipErrorIllegalAddress, "an illegal address",
     false},
    {HSA_STATUS_ERROR_MEMORY_FAULT, hipErrorIllegalAddress, "a memory access fault", false},
    {HSA_STATUS_ERROR_OUT_OF_RESOURCES, hipErrorLaunchOutOfResources, "a lack of scratch memory",
     true},
    {HSA_STATUS_ERROR_OUT_OF_REGISTERS, hipErrorLaunchOutOfResources, "a lack of registers", true},
    {HSA_STATUS_ERROR_INVALID_PACKET_FORMAT, hipErrorLaunchFailure,
     "a packet format that the GPU does not take (see HIPSHOT_DISPATCH_FORMAT)", true},
};

hsa_status_t onSystemEvent(const hsa_amd_event_t* event, void* /*data*/) {
  const bool isMemoryFault = event->event_type == HSA_AMD_GPU_MEMORY_FAULT_EVENT;
  if (!isMemoryFault && event->event_type != HSA_AMD_GPU_HW_EXCEPTION_EVENT)
    return HSA_STATUS_ERROR;
  const hsa_agent_t agent = isMemoryFault ? event->memory_fault.agent : event->hw_exception.agent;
  for (Device* device : all()) {
    if (device->agent.handle != agent.handle) continue;
    const std::scoped_lock lock(immortal<WatchedQueues>().mutex);
    const std::string blame = blaming(suspectsIn(immortal<WatchedQueues>().of(*device)));
    if (isMemoryFault) {
      recordFault(*device, hipErrorIllegalAddress,
                  fmt::format("a memory access fault at {:#x}{}",
                              event->memory_fault.virtual_address, blame));
    } else if (event->hw_exception.reset_cause == HSA_AMD_HW_EXCEPTION_CAUSE_ECC) {
      recordFault(*device, hipErrorECCNotCorrectable, "an ECC error" + blame);
    } else {
      recordFault(*device, hipErrorLaunchTimeOut, "a hang and reset" + blame);
    }
    return HSA_STATUS_SUCCESS;
  }
  return HSA_STATUS_ERROR;  // Another client of ROCr uses a GPU that is hidden from us.
}

}  // namespace

void watchForFaults() {
  check(hsa_amd_register_system_event_handler(onSystemEvent, nullptr), "watch for faults");
}

void watchForFaults(Queue& queue) {
  auto& watched = immortal<WatchedQueues>();
  const std::scoped_lock lock(watched.mutex);
  watched.queues.push_back(&queue);
}

void stopWatching(const Queue& queue) noexcept {
  auto& watched = immortal<WatchedQueues>();
  const std::scoped_lock lock(watched.mutex);
  std::erase(watched.queues, &queue);
}

void onQueueError(hsa_status_t status, hsa_queue_t* queue, void* device) {
  const Device& gpu = *static_cast<Device*>(device);
  const std::scoped_lock lock(immortal<WatchedQueues>().mutex);
  const std::vector<Queue*> queues = immortal<WatchedQueues>().of(gpu, queue);
  const auto* known =
      std::ranges::find(kQueueErrors, static_cast<int>(status), &QueueError::status);
  if (known == std::end(kQueueErrors)) {
    return recordFault(
        gpu, hipErrorLaunchFailure,
        fmt::format("a queue stopped{}: {}", blaming(suspectsIn(queues)), describe(status)));
  }
  const bool isExact = known->isRejection && queues.size() == 1;
  recordFault(gpu, known->code,
              known->cause + blaming(isExact ? nextKernelIn(*queues[0]) : suspectsIn(queues)));
}

void recordFault(const Device& device, hipError_t code, const std::string& cause) {
  auto fault = std::make_unique<Error>(code, fmt::format("GPU {}: {}", device.ordinal, cause));
  // The line comes first: a program may exit as soon as it sees the error.
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  if (firstFault() != nullptr) return;
  report(fault->what());
  recordedFault.store(fault.release(), std::memory_order_release);
}

const Error* firstFault() { return recordedFault.load(std::memory_order_acquire); }

void throwIfFaulted() {
  if (const Error* fault = firstFault()) throw Error(*fault);
}

}  // namespace hipshot::device
