#include "abi/observation/parameters.hpp"

#include <algorithm>
#include <cstddef>
#include <string>

namespace hipshot::abi {
namespace {

// NOLINTBEGIN(bugprone-sizeof-expression)
constexpr Parameter kParameters[] = {
#define PARAMETER(call, name)                                   \
  {HIP_API_ID_##call, offsetof(hip_api_data_t, args.call.name), \
   sizeof(std::declval<hip_api_data_t>().args.call.name), #name},
#include "parameters.inc"
#undef PARAMETER
};
// NOLINTEND(bugprone-sizeof-expression)

}  // namespace

hip_api_id_t numberOfCall(std::string_view name) {
  if (constexpr std::string_view kPerThread = "_spt"; name.ends_with(kPerThread)) {
    name.remove_suffix(kPerThread.size());
  }
  if (name == "hipChooseDevice") return HIP_API_ID_hipChooseDeviceR0600;
  return static_cast<hip_api_id_t>(hipApiIdByName(std::string(name).c_str()));
}

std::span<const Parameter> parametersOf(hip_api_id_t call) {
  const auto isOfCall = [call](const Parameter& parameter) { return parameter.call == call; };
  const Parameter* first = std::ranges::find_if(kParameters, isOfCall);
  return {first, std::find_if_not(first, std::end(kParameters), isOfCall)};
}

}  // namespace hipshot::abi
