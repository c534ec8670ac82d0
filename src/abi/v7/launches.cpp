// ROCm 7's launches with attributes.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <span>

#include "abi/code/kernel_launch.hpp"
#include "abi/handles.hpp"
#include "abi/later_values.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// Blocks that were meant to share their memory in a cluster must not run apart.
void requireNoCluster(const hipLaunchAttributeValue& value) {
  std::array<unsigned, 3> blocks{};
  std::memcpy(blocks.data(), &value, sizeof blocks);
  require(std::ranges::count(blocks, 0U) == 0, v7::kInvalidClusterSize, "the cluster is empty");
  require(std::ranges::count(blocks, 1U) == 3, hipErrorNotSupported,
          "clusters of more than one block are not supported");
}

// The other attributes that HIP knows are hints, which change no result.
template <class Config>
bool isCooperative(const Config& config) {
  require(config.attrs != nullptr || config.numAttrs == 0, "the attributes are missing");
  bool cooperative = false;
  for (const hipLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    switch (std::bit_cast<int>(attribute.id)) {
      case hipLaunchAttributeCooperative: cooperative = attribute.val.cooperative != 0; break;
      case v7::kClusterSize: requireNoCluster(attribute.val); break;
      case v7::kIgnoredAttribute:
      case v7::kClusterPolicy:
      case v7::kDataPrefetch:
      case hipLaunchAttributeAccessPolicyWindow:
      case hipLaunchAttributePriority:
      case hipLaunchAttributeMemSyncDomain:
      case hipLaunchAttributeMemSyncDomainMap: break;
      default: fail(hipErrorInvalidConfiguration, "launches have no such attribute");
    }
  }
  return cooperative;
}

void launch(LaunchApi api, hipStream_t handle, const LaunchRequest& request) {
  stream::Stream& stream = streamOf(handle, hipErrorInvalidValue);
  stream.submit(PackedLaunch(api, stream.device(), request).operation());
}

}  // namespace

hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* config, const void* function,
                              void** arguments) {
  return call([&] {
    require(config != nullptr, hipErrorInvalidConfiguration, "the configuration is null");
    const bool cooperative = isCooperative(*config);
    launch(cooperative ? LaunchApi::Cooperative : LaunchApi::Runtime, config->stream,
           {function, config->gridDim, config->blockDim, config->dynamicSmemBytes, arguments,
            nullptr, cooperative});
  });
}

hipError_t hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG* config, hipFunction_t function,
                                void** arguments, void** extra) {
  return call([&] {
    const HIP_LAUNCH_CONFIG& shape = deref(config);
    launch(LaunchApi::Module, shape.hStream,
           {.function = function,
            .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
            .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
            .dynamicGroupBytes = shape.sharedMemBytes,
            .parameters = arguments,
            .extra = extra,
            .cooperative = isCooperative(shape)});
  });
}
