// Starts ROCr and finds the GPUs.

#include <fmt/format.h>

#include <optional>
#include <vector>

#include "base/utility.hpp"
#include "device/device.hpp"

namespace hipshot::device {
namespace {

// Claiming a memory fault keeps ROCr from aborting the process.
hsa_status_t onSystemEvent(const hsa_amd_event_t* event, void* /*data*/) {
  if (event->event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT) return HSA_STATUS_ERROR;
  for (Device* device : all()) {
    if (device->agent.handle != event->memory_fault.agent.handle) continue;
    device->recordFault(hipErrorIllegalAddress, fmt::format("memory access fault at {:#x}",
                                                            event->memory_fault.virtual_address));
    return HSA_STATUS_SUCCESS;
  }
  return HSA_STATUS_ERROR;
}

std::vector<hsa_agent_t> findGpus() {
  const hsa_status_t started = hsa_init();
  if (started != HSA_STATUS_SUCCESS) {
    fail(hipErrorNoDevice, "ROCr finds no GPU: " + describe(started));
  }
  std::vector<hsa_agent_t> agents;
  check(hsa_iterate_agents(appendTo<decltype(agents)>, &agents), "list agents");
  std::erase_if(agents, [](hsa_agent_t agent) {
    return agentInfo<hsa_device_type_t>(agent, HSA_AGENT_INFO_DEVICE) != HSA_DEVICE_TYPE_GPU;
  });
  require(!agents.empty(), hipErrorNoDevice, "ROCr finds no GPU");
  agents.resize(std::min<size_t>(agents.size(), Device::kMaxDevices));
  return agents;
}

struct Gpus {
  Gpus() {
    try {
      agents = findGpus();
      for (const hsa_agent_t agent : agents) {
        devices.push_back(new Device(static_cast<int>(devices.size()), agent));
      }
      check(hsa_amd_register_system_event_handler(onSystemEvent, nullptr), "watch for faults");
    } catch (...) {
      failure = currentError();
    }
  }

  std::vector<hsa_agent_t> agents;
  std::vector<Device*> devices;
  std::optional<Error> failure;  // Starting is tried once, and every call gets the same answer.
};

const Gpus& gpus() {
  const Gpus& found = immortal<Gpus>();
  if (found.failure) [[unlikely]] {
    throw Error(*found.failure);
  }
  return found;
}

}  // namespace

std::span<Device* const> all() { return gpus().devices; }

std::span<const hsa_agent_t> allAgents() { return gpus().agents; }

Device& at(int ordinal) {
  const std::span<Device* const> devices = all();
  require(static_cast<size_t>(ordinal) < devices.size(), hipErrorInvalidDevice,
          "no GPU has that ordinal");
  return *devices[ordinal];
}

}  // namespace hipshot::device
