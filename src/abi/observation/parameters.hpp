// What HIP's header for roctracer says of each call.

#pragma once

#include <span>
#include <string_view>

#include "base/hip.hpp"

// The header needs HIP's types to come first.
#include <hip/amd_detail/hip_prof_str.h>

namespace hipshot::abi {

struct Parameter {
  uint16_t call;
  uint16_t offset;  // of its field in hip_api_data_t
  uint16_t bytes;
  char name[34];  // A pointer would have to be relocated whenever the library is loaded.
};

// HIP_API_ID_NONE if roctracer has no number for it. A per-thread form has that of the plain one.
hip_api_id_t numberOfCall(std::string_view name);
// In the order of the prototype.
std::span<const Parameter> parametersOf(hip_api_id_t call);

}  // namespace hipshot::abi
