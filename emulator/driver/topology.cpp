#include "driver/topology.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <sstream>
#include <utility>

#include "driver/driver.hpp"
#include "machine/product.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {
namespace {

constexpr uint64_t kAmdVendor = 0x1002;
constexpr uint64_t kAqlDoorbells = 2 << 12;
constexpr uint64_t kSramEcc = 1 << 26;
constexpr uint64_t kSvmApi = 1 << 27;
constexpr uint64_t kSystemHeap = 0;
constexpr uint64_t kHostVisibleVramHeap = 1;
constexpr uint64_t kPrivateVramHeap = 2;

// One direction of a link. Bandwidths are in MB/s: the least is one link's, and the most is that of
// all that run side by side.
struct Link {
  uint64_t type;
  uint64_t weight;
  uint64_t minBandwidth;
  uint64_t maxBandwidth;
};

constexpr Link kPcieToCpu{2, 20, 0, 32'000};
constexpr Link kPcieToPeer{2, 40, 0, 32'000};
constexpr Link kXgmi{11, 15, 50'000, 50'000};

using Properties = std::initializer_list<std::pair<const char*, uint64_t>>;

std::string nodePath(unsigned node, const std::string& name) {
  return fmt::format("{}/topology/nodes/{}/{}", kKfdFolder, node, name);
}

// The driver lists all of these, and rocprofiler-sdk warns of each that is missing.
constexpr const char* kOfNodes =
    "cpu_cores_count simd_count caches_count cpu_core_id_base simd_id_base max_waves_per_simd "
    "lds_size_in_kb gds_size_in_kb num_gws wave_front_size array_count simd_arrays_per_engine "
    "cu_per_simd_array simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id device_id "
    "location_id domain drm_render_minor hive_id num_sdma_engines num_sdma_xgmi_engines "
    "num_sdma_queues_per_engine num_cp_queues local_mem_size max_engine_clk_ccompute";
constexpr const char* kOfLinks =
    "version_major version_minor min_latency max_latency recommended_transfer_size";
constexpr const char* kOfCaches = "cache_lines_per_tag association latency";

// Those that are `listed` and not given are zero.
void addProperties(FileTree& files, unsigned node, const std::string& folder, const char* listed,
                   Properties properties) {
  std::string& text = files[nodePath(node, folder + "properties")];
  for (const auto& [name, value] : properties) text += fmt::format("{} {}\n", name, value);
  std::istringstream names(listed);
  for (std::string name; names >> name;) {
    const auto isIt = [&name](const auto& property) { return property.first == name; };
    if (std::ranges::none_of(properties, isIt)) text += name + " 0\n";
  }
}

void addMemory(FileTree& files, unsigned node, uint64_t heap, uint64_t bytes, uint64_t width) {
  addProperties(
      files, node, "mem_banks/0/", "flags",
      {{"heap_type", heap}, {"size_in_bytes", bytes}, {"width", width}, {"mem_clk_max", 1600}});
}

void addLink(FileTree& files, const char* kind, unsigned index, unsigned from, unsigned to,
             const Link& link) {
  addProperties(files, from, fmt::format("{}/{}/", kind, index), kOfLinks,
                {{"type", link.type},
                 {"node_from", from},
                 {"node_to", to},
                 {"weight", link.weight},
                 {"min_bandwidth", link.minBandwidth},
                 {"max_bandwidth", link.maxBandwidth},
                 {"flags", 1}});
}

void addCpu(FileTree& files, const Options& options) {
  // With host-visible VRAM, a link from the CPU means a large BAR.
  const unsigned links = options.smallBar ? 0 : options.gpus;
  files[nodePath(0, "gpu_id")] = "0\n";
  files[nodePath(0, "name")] = "\n";
  addProperties(files, 0, "", kOfNodes,
                {{"cpu_cores_count", sysconf(_SC_NPROCESSORS_ONLN)},
                 {"mem_banks_count", 1},
                 {"io_links_count", links},
                 {"p2p_links_count", 0}});
  addMemory(files, 0, kSystemHeap, hostMemoryBytes(), 64);
  files[nodePath(0, "io_links/")];
  for (unsigned gpu = 0; gpu < links; ++gpu)
    addLink(files, "io_links", gpu, 0, gpu + 1, kPcieToCpu);
}

// What rocm_smi needs to report a GPU's firmware.
void addRenderNode(FileTree& files, unsigned gpu, const Product& product) {
  const std::string device =
      fmt::format("{}{}/device/", kRenderNodeFolder, kFirstRenderMinor + gpu);
  files[fmt::format("{}drm/card{}/", device, gpu)];
  files[device + "fw_version/mec_fw_version"] = fmt::format("{:#010x}\n", product.firmwareVersion);
}

// Without its class, RCCL would take the far end of an xGMI link for a switch.
void addPciDevice(FileTree& files, unsigned bus, const Product& product) {
  const std::string device = fmt::format("{}/{:04x}:{:02x}:00.0/", kPciFolder, kPciDomain, bus);
  files[device + "class"] = product.isRdna() ? "0x030000\n" : "0x038000\n";
  files[device + "vendor"] = fmt::format("{:#06x}\n", kAmdVendor);
  files[device + "device"] = fmt::format("{:#06x}\n", product.pciDevice);
  files[device + "max_link_speed"] = "16.0 GT/s PCIe\n";
  files[device + "max_link_width"] = "16\n";
  files[device + "numa_node"] = "0\n";
}

void addGpu(FileTree& files, unsigned gpu, const Options& options) {
  const unsigned node = gpu + 1;
  const Product product = productOf(options.profile);
  const uint64_t firstSimd = 0x80000000 + gpu * 0x1000;
  const unsigned xgmiLinks = options.xgmi ? options.gpus - 1 : 0;
  // RDNA has two shader arrays, each of two workgroup processors, which are pairs of compute units.
  const unsigned units = shader::computeUnitsOf(product.processor);
  const bool isRdna = product.isRdna();
  const unsigned simdsPerUnit = isRdna ? 2 : 4;
  const unsigned arrays = isRdna ? 2 : 1;
  files[nodePath(node, "gpu_id")] = fmt::format("{}\n", kFirstGpuId + gpu);
  files[nodePath(node, "name")] = "ip discovery\n";
  addProperties(files, node, "", kOfNodes,
                {{"simd_count", units * simdsPerUnit},
                 {"mem_banks_count", 1},
                 {"caches_count", 2},
                 {"io_links_count", 1 + xgmiLinks},
                 {"p2p_links_count", options.gpus - 1 - xgmiLinks},
                 {"simd_id_base", firstSimd},
                 {"max_waves_per_simd", shader::kWavesPerComputeUnit / simdsPerUnit},
                 {"lds_size_in_kb", kLdsBytes >> 10},
                 {"num_gws", 64},
                 {"wave_front_size", isRdna ? 32 : 64},
                 {"array_count", arrays},
                 {"simd_arrays_per_engine", arrays},
                 {"cu_per_simd_array", units / arrays},
                 {"simd_per_cu", simdsPerUnit},
                 {"max_slots_scratch_cu", 32},
                 {"gfx_target_version", product.targetVersion},
                 {"vendor_id", kAmdVendor},
                 {"device_id", product.pciDevice},
                 {"location_id", node << 8},
                 {"domain", kPciDomain},
                 {"drm_render_minor", kFirstRenderMinor + gpu},
                 {"hive_id", options.xgmi ? 1 : 0},
                 {"num_sdma_engines", 2},
                 {"num_sdma_xgmi_engines", options.xgmi ? 3 : 0},
                 {"num_sdma_queues_per_engine", 8},
                 {"num_cp_queues", 24},
                 {"max_engine_clk_fcompute", 100},
                 {"fw_version", product.firmwareVersion},
                 {"capability", kAqlDoorbells | kSvmApi | (isRdna ? 0 : kSramEcc)},
                 {"sdma_fw_version", 8},
                 {"unique_id", 0xe000'0000'0000'0000 + gpu},
                 {"num_xcc", 1}});
  addMemory(files, node, options.smallBar ? kPrivateVramHeap : kHostVisibleVramHeap,
            deviceMemoryBytes(options), 4096);
  for (const unsigned level : {1, 2}) {
    addProperties(files, node, fmt::format("caches/{}/", level - 1), kOfCaches,
                  {{"processor_id_low", firstSimd},
                   {"level", level},
                   {"size", level == 1 ? 16 : 8192},
                   {"cache_line_size", level == 1 ? 64 : 128},
                   {"type", 9},
                   {"sibling_map", 1}});
  }
  addRenderNode(files, gpu, product);
  addPciDevice(files, node, product);
  // The driver lists direct links as io_links, and routes through the CPU as p2p_links.
  addLink(files, "io_links", 0, node, 0, kPcieToCpu);
  for (unsigned peer = 1, index = 0; peer <= options.gpus; ++peer) {
    if (peer == node) continue;
    if (options.xgmi) {
      addLink(files, "io_links", ++index, node, peer, kXgmi);
    } else {
      addLink(files, "p2p_links", index++, node, peer, kPcieToPeer);
    }
  }
}

}  // namespace

FileTree describeMachine(const Options& options) {
  const std::string root = fmt::format("{}/topology/", kKfdFolder);
  FileTree files{{kModuleStateFile, "live\n"},
                 {root + "generation_id", "1\n"},
                 {root + "system_properties", "platform_oem 0\nplatform_id 0\nplatform_rev 0\n"}};
  addCpu(files, options);
  for (unsigned gpu = 0; gpu < options.gpus; ++gpu) addGpu(files, gpu, options);
  return files;
}

}  // namespace hipshot::emulator
