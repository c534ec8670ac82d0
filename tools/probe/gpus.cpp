#include "gpus.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/hsa.hpp"
#include "device/format_cache.hpp"
#include "device/quirks.hpp"
#include "device/raw_memory.hpp"
#include "device/silicon.hpp"
#include "facts.hpp"
#include "hip_calls.hpp"
#include "launcher/probing.hpp"
#include "pm4/program.hpp"
#include "publication/tuning.hpp"

namespace hipshot::tools::probe {
namespace {

namespace fs = std::filesystem;

struct VisibleGpu {
  int ordinal;
  hipDeviceProp_t properties;
  hsa_agent_t agent;

  unsigned target() const { return properties.major * 10000 + properties.minor * 100; }
};

// As sysfs names it.
std::string pciAddressOf(hsa_agent_t agent) {
  const auto address = agentInfo<uint32_t>(agent, HSA_AMD_AGENT_INFO_BDFID);
  return fmt::format("{:04x}:{:02x}:{:02x}.{}",
                     agentInfo<uint32_t>(agent, HSA_AMD_AGENT_INFO_DOMAIN), address >> 8 & 0xff,
                     address >> 3 & 0x1f, address & 7);
}

// HIP may hide and reorder ROCr's agents; the PCI address ties the two together.
std::vector<VisibleGpu> findGpus() {
  int count = 0;
  HIP_CALL(hipGetDeviceCount, &count);
  check(hsa_init(), "start ROCr");
  std::vector<hsa_agent_t> agents;
  check(hsa_iterate_agents(appendTo<decltype(agents)>, &agents), "list agents");

  std::vector<VisibleGpu> gpus;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    hipDeviceProp_t device{};
    HIP_CALL(hipGetDeviceProperties, &device, ordinal);
    const std::string slot = fmt::format("{:04x}:{:02x}:{:02x}.", device.pciDomainID,
                                         device.pciBusID, device.pciDeviceID);
    const auto agent = std::ranges::find_if(agents, [&](hsa_agent_t one) {
      return agentInfo<hsa_device_type_t>(one, HSA_AGENT_INFO_DEVICE) == HSA_DEVICE_TYPE_GPU &&
             pciAddressOf(one).starts_with(slot);
    });
    if (agent == agents.end()) throw std::runtime_error("ROCr has no GPU at " + slot);
    gpus.push_back({ordinal, device, *agent});
  }
  return gpus;
}

std::string describeBar(const VisibleGpu& gpu) {
  const fs::path folder = fs::path("/sys/bus/pci/devices") / pciAddressOf(gpu.agent);
  std::error_code missing;
  const uintmax_t bytes = fs::file_size(folder / "resource0", missing);
  const bool isOnPci = !missing && firstLineOf(folder / "vendor") == "0x1002";
  const bool isLarge =
      device::canReach(agentInfo<hsa_agent_t>(gpu.agent, HSA_AMD_AGENT_INFO_NEAREST_CPU),
                       device::Pools::of(gpu.agent).coarseGrained);
  return fmt::format("{}; the host {} address all of the GPU's memory",
                     isOnPci ? fmt::format("{} MiB", bytes >> 20) : "no size in sysfs",
                     isLarge ? "can" : "cannot");
}

std::string describeFormat(const VisibleGpu& gpu) {
  const std::optional<aql::DispatchFormat> forced = device::forcedDispatchFormat();
  const std::optional<bool> answer = device::cachedFormat4Support(gpu.agent);
  const aql::DispatchFormat format =
      forced.value_or(device::defaultDispatchFormat(device::Isa::of(gpu.agent), answer == true));
  const char* reason = "GPUs before gfx12.5 take no other";
  if (forced) {
    reason = "HIPSHOT_DISPATCH_FORMAT says so";
  } else if (answer) {
    reason =
        *answer ? "a probe packet of that format ran" : "a probe packet of format 4 was refused";
  } else if (gpu.target() >= kFirstFormat4Target) {
    reason = "the probe for format 4 gave no answer, or the cache cannot be written";
  }
  if (format == aql::DispatchFormat::Base) return fmt::format("base, since {}", reason);
  return fmt::format("{}, since {}", static_cast<int>(format), reason);
}

std::string describeWay(const VisibleGpu& gpu) {
  const std::string identity = device::identityOfSilicon(gpu.agent).value_or("");
  const std::optional<publication::Way> tuned = publication::tunedWay(identity);
  if (const std::optional<publication::Way> forced = publication::forcedWay()) {
    return fmt::format("{}, since {} says so; `hipshot tune` has stored {}", nameOf(*forced),
                       publication::kWayVariable, tuned ? nameOf(*tuned) : "nothing");
  }
  if (!tuned) return "host, since `hipshot tune` has stored nothing for this GPU and version";
  return fmt::format("{}, since `hipshot tune` has stored that", nameOf(*tuned));
}

// The file's full name holds its version.
fs::path libraryOf(const char* symbol) {
  Dl_info place{};
  if (dladdr(dlsym(RTLD_DEFAULT, symbol), &place) == 0) return "not loaded";
  return fs::canonical(place.dli_fname);
}

}  // namespace

void listGpus() {
  for (const VisibleGpu& gpu : findGpus()) {
    const std::optional<std::string> identity = device::gpuIdentity(gpu.agent);
    if (!identity) throw std::runtime_error("ROCr does not tell a GPU's firmware");
    fmt::print("{} {} {:d} {}\t{}\n", gpu.ordinal, gpu.target(),
               pm4::isSupportedOn(device::isaOfSilicon(gpu.agent)), *identity,
               device::identityOfSilicon(gpu.agent).value_or(""));
  }
}

void describeGpus() {
  const fs::path rocr = libraryOf("hsa_init");
  const std::string release = firstLineOf(rocr.parent_path() / "../.info/version");
  printFact("ROCm", release.empty() ? "no version file; see stock's version" : release);
  printFact("ROCr", rocr.string());
  std::fflush(stdout);  // These stand before any message that there is no GPU.
  for (const VisibleGpu& gpu : findGpus()) {
    const hipDeviceProp_t& device = gpu.properties;
    fmt::print("\n");
    printFact(fmt::format("GPU {}", gpu.ordinal), device.name);
    printFact("  ISA",
              fmt::format("{}, firmware {}", device.gcnArchName,
                          agentInfo<uint32_t>(gpu.agent, HSA_AMD_AGENT_INFO_UCODE_VERSION)));
    printFact("  size", fmt::format("{} multiprocessors, {} MiB", device.multiProcessorCount,
                                    device.totalGlobalMem >> 20));
    printFact("  BAR", describeBar(gpu));
    printFact("  format", describeFormat(gpu));
    printFact("  publish", describeWay(gpu));
  }
}

}  // namespace hipshot::tools::probe
