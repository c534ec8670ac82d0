#include "device/silicon.hpp"

#include <fmt/format.h>

#include <fstream>

#include "base/hsa.hpp"
#include "device/device.hpp"
#include "device/format_cache.hpp"

namespace hipshot::device {

// ROCr renumbers the driver's nodes when a container hides some, so the GPU is found by its id.
Isa isaOfSilicon(hsa_agent_t gpu) {
  const auto wantedId = agentInfo<uint32_t>(gpu, HSA_AMD_AGENT_INFO_DRIVER_UID);
  for (int node = 0;; ++node) {
    const std::string folder = fmt::format("/sys/devices/virtual/kfd/kfd/topology/nodes/{}/", node);
    std::ifstream idFile(folder + "gpu_id");
    if (!idFile) return {};
    if (uint32_t id = 0; !(idFile >> id) || id != wantedId) continue;
    std::ifstream properties(folder + "properties");
    int version = 0;
    for (std::string word; properties >> word;) {
      if (word == "gfx_target_version") properties >> version;
    }
    return {.major = version / 10'000, .minor = version / 100 % 100, .stepping = version % 100};
  }
}

std::optional<std::string> identityOfSilicon(hsa_agent_t gpu) {
  std::optional<std::string> identity = gpuIdentity(gpu);
  const Isa isa = isaOfSilicon(gpu);
  if (identity && isa.major != 0) {
    identity->replace(0, identity->find(' '),
                      fmt::format("gfx{}{}{:x}", isa.major, isa.minor, isa.stepping));
  }
  return identity;
}

const Isa& isaOfSilicon(Device& gpu) {
  struct Silicon {
    explicit Silicon(const Device& device) : isa(isaOfSilicon(device.agent)) {}
    const Isa isa;
  };
  return stateOf<Silicon>(gpu).isa;
}

}  // namespace hipshot::device
