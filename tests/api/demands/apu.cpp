// With POSE_AS_APU set, ROCr says that each GPU is an APU. The emulator has none.

#include <dlfcn.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdlib>

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  static const auto inRocr =
      reinterpret_cast<decltype(&hsa_agent_get_info)>(dlsym(RTLD_NEXT, "hsa_agent_get_info"));
  const hsa_status_t status = inRocr(agent, attribute, value);
  if (static_cast<int>(attribute) == HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES &&
      std::getenv("POSE_AS_APU") != nullptr) {
    *static_cast<uint8_t*>(value) |= 1U << HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU;
  }
  return status;
}
