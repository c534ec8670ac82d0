// What collective libraries need of the machine: its description in sysfs, its links, and memory
// that two processors use at once.

#include <dirent.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <catch2/generators/catch_generators.hpp>
#include <climits>
#include <fstream>
#include <map>
#include <set>

#include "rig.hpp"

namespace rig {
namespace {

const std::string kNodes = "/sys/class/kfd/kfd/topology/nodes/";

std::map<std::string, uint64_t> propertiesOf(const std::string& folder) {
  const std::string path = folder + "/properties";
  struct stat status{};
  REQUIRE(stat(path.c_str(), &status) == 0);
  REQUIRE(S_ISREG(status.st_mode));
  std::map<std::string, uint64_t> properties;
  std::ifstream file(path);
  for (std::string name; file >> name;) file >> properties[name];
  return properties;
}

// Visits each folder in a folder while the listing is open, as ROCm's readers do.
template <class Visit>
void forEachFolderIn(const std::string& path, Visit visit) {
  DIR* listing = opendir(path.c_str());
  REQUIRE(listing != nullptr);
  while (const dirent* entry = readdir(listing)) {
    if (entry->d_type == DT_DIR) visit(path + entry->d_name);
  }
  closedir(listing);
}

// Each is its type, and the nodes that it leads from and to.
std::set<std::array<uint64_t, 3>> directLinks() {
  std::set<std::array<uint64_t, 3>> links;
  forEachFolderIn(kNodes, [&](const std::string& node) {
    forEachFolderIn(node + "/io_links/", [&](const std::string& folder) {
      const auto link = propertiesOf(folder);
      CHECK(link.at("min_bandwidth") <= link.at("max_bandwidth"));
      links.insert({link.at("type"), link.at("node_from"), link.at("node_to")});
    });
  });
  return links;
}

TEST_CASE("sysfs lists the GPUs and their links", "[any]") {
  CHECK(directLinks() ==
        std::set<std::array<uint64_t, 3>>{{2, 0, 1}, {2, 0, 2}, {2, 1, 0}, {2, 2, 0}});
  const auto first = propertiesOf(kNodes + "1");
  const auto second = propertiesOf(kNodes + "/2/");
  for (const char* name : {"unique_id", "location_id"}) CHECK(first.at(name) != second.at(name));
  for (const char* name : {"vendor_id", "domain"}) CHECK(first.at(name) == second.at(name));

  struct stat status{};
  CHECK((stat(kNodes.c_str(), &status) == 0 && S_ISDIR(status.st_mode)));
  CHECK((stat((kNodes + "3").c_str(), &status) == -1 && errno == ENOENT));
  CHECK((opendir((kNodes + "3").c_str()) == nullptr && errno == ENOENT));
}

TEST_CASE("a GPU's PCI address leads to a device of a GPU's class", "[any]") {
  const auto gpu = propertiesOf(kNodes + "2");
  const std::string bus =
      fmt::format("{:04x}:{:02x}", gpu.at("domain"), gpu.at("location_id") >> 8);
  const auto resolve = [](const std::string& path) {
    std::array<char, PATH_MAX> resolved{};
    return std::string(realpath(path.c_str(), resolved.data()) ? resolved.data() : "");
  };
  const std::string device = resolve(fmt::format("/sys/class/pci_bus/{0}/../../{0}:00.0", bus));
  CHECK(device.starts_with("/sys/devices/pci"));
  std::string pciClass;
  std::ifstream(device + "/class") >> pciClass;
  CHECK(pciClass == "0x038000");
  CHECK(resolve(device + "/absent").empty());
  CHECK(resolve("/proc/self/..") == "/proc");
}

TEST_CASE_METHOD(Rig, "xGMI links join the GPUs, and carry copies", "[xgmi]") {
  const auto links = directLinks();
  CHECK((links.contains({11, 1, 2}) && links.contains({11, 2, 1})));
  hsa_amd_memory_pool_link_info_t link{};
  REQUIRE_HSA(hsa_amd_agent_memory_pool_get_info(gpu(0), firstPool(gpu(1)),
                                                 HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, &link));
  CHECK(link.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI);

  auto* from = share(allocate<uint32_t>(gpu(0), 1));
  auto* to = share(allocate<uint32_t>(gpu(1), 1));
  *from = 7;
  const hsa_signal_t done = signal();
  const uint64_t copiesBefore = counters().sdmaCopies;
  REQUIRE_HSA(hsa_amd_memory_async_copy(to, gpu(1), from, gpu(0), sizeof *to, 0, nullptr, done));
  REQUIRE(completes(done));
  CHECK(*to == 7);
  CHECK(counters().sdmaCopies == copiesBefore + 1);
}

TEST_CASE_METHOD(Rig, "an APU's memory is a share of the host's", "[apu]") {
  std::array<uint8_t, 8> traits{};
  REQUIRE_HSA(hsa_agent_get_info(gpu(), hsa_agent_info_t(HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES),
                                 traits.data()));
  CHECK(hsa_flag_isset64(traits.data(), HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU));
  CHECK(propertiesOf(kNodes + "1/mem_banks/0").at("size_in_bytes") <=
        propertiesOf(kNodes + "0/mem_banks/0").at("size_in_bytes") / 2);

  const auto available = [&] {
    uint64_t bytes = 0;
    REQUIRE_HSA(
        hsa_agent_get_info(gpu(), hsa_agent_info_t(HSA_AMD_AGENT_INFO_MEMORY_AVAIL), &bytes));
    return bytes;
  };
  constexpr size_t kBytes = 8 << 20;
  const uint64_t before = available();
  allocate<char>(gpu(), kBytes);
  shared<char>(kBytes);
  CHECK(before - available() == 2 * kBytes);
}

TEST_CASE_METHOD(Rig, "gfx942 has firmware that RCCL accepts", "[gfx942]") {
  constexpr uint32_t kFirstWithScratchReclaim = 177;
  uint32_t toRocr = 0;
  REQUIRE_HSA(
      hsa_agent_get_info(gpu(), hsa_agent_info_t(HSA_AMD_AGENT_INFO_UCODE_VERSION), &toRocr));
  CHECK(toRocr >= kFirstWithScratchReclaim);
  uint32_t toRocmSmi = 0;
  std::ifstream("/sys/class/drm/renderD128/device/fw_version/mec_fw_version") >> std::hex >>
      toRocmSmi;
  CHECK(toRocmSmi == toRocr);
}

// These can find a fault only while the two threads have a core each. A wave that is not full takes
// another path through the cores.
TEST_CASE_METHOD(Rig, "whoever sees a word of a wide store sees those before it", "[wide]") {
  constexpr uint32_t kRounds = 50'000;
  const auto lanes = GENERATE(as<uint16_t>{}, 64, 60);
  const size_t count = lanes * size_t{2};
  auto* words = shared<uint64_t>(256);
  const hsa_signal_t done = signal();
  Queue queue(gpu());
  const auto start = [&](const char* kernel) {
    const Packet packet = dispatch(Format::Base, kernel, words, kRounds);
    queue.submit(packet.with(4, lanes).with<uint32_t>(12, lanes).signalling(done));
  };
  const auto isRunning = [&] { return hsa_signal_load_scacquire(done) != 0; };

  uint64_t torn = 0;
  SECTION("the GPU loads") {
    start("countTornLoads");
    for (uint64_t round = 1; isRunning(); ++round) {
      for (size_t index = 0; index < count; ++index) {
        std::atomic_ref(words[index]).store(round << 32 | round, std::memory_order_release);
      }
    }
    for (size_t index = 128; index < 160; ++index) torn += words[index];
  }
  SECTION("the GPU stores") {
    start("storeRounds");
    while (isRunning()) {
      uint64_t after = 0;
      for (size_t index = count; index-- != 0;) {
        const uint64_t word = std::atomic_ref(words[index]).load(std::memory_order_acquire);
        torn += word >> 32 != (word & 0xffff'ffff) || word < std::exchange(after, word);
      }
    }
    CHECK(words[count - 1] >> 32 == kRounds);
  }
  CHECK(torn == 0);
}

}  // namespace
}  // namespace rig
