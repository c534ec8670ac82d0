// Calling ROCr: its status codes become exceptions, and its out-parameters values.

#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <stdexcept>
#include <string>

namespace hipshot {

std::string describe(hsa_status_t status);

class HsaError : public std::runtime_error {
 public:
  HsaError(hsa_status_t status, const char* attempt);
  hsa_status_t status() const { return status_; }

 private:
  hsa_status_t status_;
};

// `attempt` completes "cannot ...".
inline void check(hsa_status_t status, const char* attempt) {
  if (status != HSA_STATUS_SUCCESS) [[unlikely]] {
    throw HsaError(status, attempt);
  }
}

// `attribute` is one of HSA's or of AMD's, which are enumerations of different types.
template <class T>
T agentInfo(hsa_agent_t agent, int attribute) {
  T value{};
  check(hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value),
        "query an agent");
  return value;
}

template <class T>
T poolInfo(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute) {
  T value{};
  check(hsa_amd_memory_pool_get_info(pool, attribute, &value), "query a memory pool");
  return value;
}

inline bool systemHas(hsa_system_info_t attribute) {
  bool has = false;
  check(hsa_system_get_info(attribute, &has), "query the system");
  return has;
}

// The rate of the clock that timestamps and time limits are given in.
uint64_t systemTicksPerSecond();

// A callback for ROCr's iteration functions, whose data argument is a Container to append to.
template <class Container>
hsa_status_t appendTo(typename Container::value_type item, void* container) {
  static_cast<Container*>(container)->push_back(item);
  return HSA_STATUS_SUCCESS;
}

}  // namespace hipshot
