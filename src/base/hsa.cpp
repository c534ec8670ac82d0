#include "base/hsa.hpp"

namespace hipshot {

std::string describe(hsa_status_t status) {
  const char* text = nullptr;
  if (hsa_status_string(status, &text) == HSA_STATUS_SUCCESS) return text;
  return "HSA status " + std::to_string(status);
}

HsaError::HsaError(hsa_status_t status, const char* attempt)
    : std::runtime_error(std::string("cannot ") + attempt + ": " + describe(status)),
      status_(status) {}

uint64_t systemTicksPerSecond() {
  uint64_t frequency = 0;
  check(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency), "query the clock");
  return frequency;
}

}  // namespace hipshot
