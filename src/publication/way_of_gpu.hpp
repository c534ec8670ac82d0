#pragma once

#include "device/device.hpp"
#include "device/silicon.hpp"
#include "publication/tuning.hpp"

namespace hipshot::publication {

// The way that HIPSHOT_PUBLISH asks for, or else that `hipshot tune` has stored for that GPU, or
// else the host's. It holds for the life of the process.
inline Way wayOf(device::Device& gpu) {
  struct Choice {
    explicit Choice(const device::Device& gpu) : way(forcedWay()) {
      if (way) return;
      if (const auto identity = device::identityOfSilicon(gpu.agent)) way = tunedWay(*identity);
    }

    std::optional<Way> way;
  };
  return device::stateOf<Choice>(gpu).way.value_or(Way::Host);
}

}  // namespace hipshot::publication
