// Starts ROCr and finds the GPUs.

#include <fmt/format.h>
#include <pthread.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <vector>

#include "base/ignored_variables.hpp"
#include "base/log.hpp"
#include "base/settings.hpp"
#include "base/utility.hpp"
#include "device/device.hpp"
#include "device/fault.hpp"

namespace hipshot::device {
namespace {

// Quotes stay in a value that is set by an environment file or a container's configuration.
std::string_view unquoted(std::string_view text) {
  constexpr std::string_view kWrapping = "\"' \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kWrapping), text.size()));
  return text.substr(0, text.find_last_not_of(kWrapping) + 1);
}

// The GPU that an entry of HIP_VISIBLE_DEVICES names: by index, or by a start of its UUID that no
// other GPU's has.
std::optional<hsa_agent_t> gpuNamed(std::string_view entry, std::span<const hsa_agent_t> gpus) {
  std::vector<hsa_agent_t> named;
  for (size_t index = 0; index < gpus.size(); ++index) {
    const auto uuid = agentInfo<std::array<char, 64>>(gpus[index], HSA_AMD_AGENT_INFO_UUID);
    const bool startsUuid = entry.size() > std::string_view("GPU-").size() &&
                            strncasecmp(entry.data(), uuid.data(), entry.size()) == 0;
    if (startsUuid || entry == std::to_string(index)) named.push_back(gpus[index]);
  }
  return named.size() == 1 ? std::optional(named.front()) : std::nullopt;
}

// The list gives the GPUs their ordinals. It ends at an entry that names none, which is how "-1" or
// an empty list hides them all.
std::vector<hsa_agent_t> visibleAmong(std::vector<hsa_agent_t> gpus) {
  const char* variable = "HIP_VISIBLE_DEVICES";
  if (std::getenv(variable) == nullptr) variable = "CUDA_VISIBLE_DEVICES";
  if (std::getenv(variable) == nullptr) return gpus;
  const std::string_view list = unquoted(setting(variable));

  std::vector<hsa_agent_t> visible;
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view entry = unquoted({part.begin(), part.end()});
    const std::optional<hsa_agent_t> gpu = gpuNamed(entry, gpus);
    if (!gpu) {
      const bool isTrailingComma = entry.empty() && part.end() == list.end();
      if (entry != "-1" && !isTrailingComma) {
        report(
            fmt::format("{} ends at \"{}\", which is not the index or UUID of one of the {} GPUs",
                        variable, entry, gpus.size()));
      }
      break;
    }
    if (std::ranges::count(visible, gpu->handle, &hsa_agent_t::handle) == 0)
      visible.push_back(*gpu);
  }
  if (visible.empty()) fail(hipErrorNoDevice, fmt::format("{} hides every GPU", variable));
  return visible;
}

std::vector<hsa_agent_t> findGpus() {
  reportIgnoredVariables();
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
  agents = visibleAmong(std::move(agents));
  agents.resize(std::min<size_t>(agents.size(), Device::kMaxDevices));
  return agents;
}

constinit std::atomic<bool> hasStarted = false;
constinit bool isForkedChild = false;
void disownInChild();

struct Gpus {
  Gpus() {
    try {
      agents = findGpus();
      for (const hsa_agent_t agent : agents) {
        devices.push_back(new Device(static_cast<int>(devices.size()), agent));
      }
      watchForFaults();
      pthread_atfork(nullptr, nullptr, disownInChild);
      hasStarted = true;
    } catch (...) {
      failure = currentError();
    }
  }

  std::vector<hsa_agent_t> agents;
  std::vector<Device*> devices;
  std::optional<Error> failure;  // Starting is tried once, and every call gets the same answer.
};

// The driver gives a forked child neither the parent's queues nor its mappings, and ROCr's threads
// and ours are gone.
void disownInChild() {
  isForkedChild = true;
  immortal<Gpus>().failure.emplace(
      hipErrorNotInitialized,
      "this process was forked from one that had started HIP, so it cannot use the GPU; fork "
      "before the first call, or exec");
}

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

bool haveStarted() { return hasStarted && !isForkedChild; }

bool belongsToParent() { return isForkedChild; }

Device& at(int ordinal) {
  const std::span<Device* const> devices = all();
  require(static_cast<size_t>(ordinal) < devices.size(), hipErrorInvalidDevice,
          "no GPU has that ordinal");
  return *devices[ordinal];
}

}  // namespace hipshot::device
