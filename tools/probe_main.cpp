// hipshot-probe: the child process of the packet format probe, which may lose its queue.
//
//   hipshot-probe list      prints "ORDINAL TARGET IDENTITY" for each GPU
//   hipshot-probe ORDINAL   runs one dispatch there, in the format that the environment selects

#include <fmt/format.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <string_view>
#include <vector>

#include "base/hip.hpp"
#include "device/format_cache.hpp"
#include "format_probe.hpp"

namespace {

std::uint32_t numberOf(hsa_agent_t agent, int attribute) {
  std::uint32_t value = 0;
  hsa_agent_get_info(agent, static_cast<hsa_agent_info_t>(attribute), &value);
  return value;
}

// HIP may hide and reorder ROCr's agents; the PCI address ties the two together.
bool isSameGpu(hsa_agent_t agent, const hipDeviceProp_t& device) {
  const std::uint32_t address = numberOf(agent, HSA_AMD_AGENT_INFO_BDFID);
  return numberOf(agent, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU &&
         static_cast<int>(numberOf(agent, HSA_AMD_AGENT_INFO_DOMAIN)) == device.pciDomainID &&
         static_cast<int>(address >> 8 & 0xff) == device.pciBusID &&
         static_cast<int>(address >> 3 & 0x1f) == device.pciDeviceID;
}

int listGpus() {
  int count = 0;
  if (hipGetDeviceCount(&count) != hipSuccess || hsa_init() != HSA_STATUS_SUCCESS) {
    return EXIT_FAILURE;
  }
  std::vector<hsa_agent_t> agents;
  const auto collect = [](hsa_agent_t agent, void* list) {
    static_cast<std::vector<hsa_agent_t>*>(list)->push_back(agent);
    return HSA_STATUS_SUCCESS;
  };
  hsa_iterate_agents(collect, &agents);

  for (int ordinal = 0; ordinal < count; ++ordinal) {
    hipDeviceProp_t device{};
    if (hipGetDeviceProperties(&device, ordinal) != hipSuccess) return EXIT_FAILURE;
    const auto agent =
        std::ranges::find_if(agents, [&](hsa_agent_t one) { return isSameGpu(one, device); });
    if (agent == agents.end()) return EXIT_FAILURE;
    const std::optional<std::string> identity = hipshot::device::gpuIdentity(*agent);
    if (!identity) return EXIT_FAILURE;
    fmt::print("{} {} {}\n", ordinal, device.major * 10000 + device.minor * 100, *identity);
  }
  return EXIT_SUCCESS;
}

// The fill is a kernel. Its target is pinned, so that checking it takes no second dispatch.
int tryDispatch(int ordinal) {
  constexpr size_t kBytes = 256;
  constexpr unsigned char kPattern = 0xa5;
  void* memory = nullptr;
  if (hipSetDevice(ordinal) != hipSuccess ||
      hipHostMalloc(&memory, kBytes, hipHostMallocDefault) != hipSuccess) {
    return EXIT_FAILURE;
  }
  const std::span bytes(static_cast<unsigned char*>(memory), kBytes);
  std::ranges::fill(bytes, 0);
  if (hipMemsetAsync(memory, kPattern, kBytes, nullptr) != hipSuccess) return EXIT_FAILURE;
  // A memory fault or a lack of resources has another code, and says nothing of the format.
  const hipError_t error = hipDeviceSynchronize();
  if (error == hipErrorLaunchFailure) return hipshot::tools::kProbeDispatchFailed;
  if (error != hipSuccess) return EXIT_FAILURE;
  return std::ranges::count(bytes, kPattern) == kBytes ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("the hipshot command runs this program for itself");
  const int status =
      std::string_view(argv[1]) == "list" ? listGpus() : tryDispatch(std::stoi(argv[1]));
  std::fflush(stdout);
  std::_Exit(status);  // a stopped queue need not be torn down
} catch (const std::exception& error) {
  std::fprintf(stderr, "hipshot-probe: %s\n", error.what());
  return EXIT_FAILURE;
}
