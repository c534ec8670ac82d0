// What a GPU really is. ROCr reports whatever HSA_OVERRIDE_GFX_VERSION says, and that is right for
// choosing code, but not for programming the GPU's registers.

#pragma once

#include <hsa/hsa.h>

#include <optional>
#include <string>

#include "device/isa.hpp"

namespace hipshot::device {

// Only its numbers are set. They are 0 where the amdgpu driver does not run the GPU, as in WSL.
Isa isaOfSilicon(hsa_agent_t gpu);

// As gpuIdentity(), but with that ISA.
std::optional<std::string> identityOfSilicon(hsa_agent_t gpu);

class Device;
const Isa& isaOfSilicon(Device& gpu);

}  // namespace hipshot::device
