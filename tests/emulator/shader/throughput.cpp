// Times the shader cores on vector addition, with no driver or runtime around them.
#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <fstream>
#include <iterator>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "emulator/shader/dispatch.hpp"

namespace {

using namespace hipshot::emulator::shader;

// GPU addresses are this process's own.
class FlatMachine final : public Machine {
 public:
  MappedRange translate(uint64_t /*address*/) override {
    constexpr uint64_t kFirst = 4096;
    return {kFirst, uint64_t{1} << 47, reinterpret_cast<std::byte*>(kFirst)};
  }
  uint64_t clock() override { return std::chrono::steady_clock::now().time_since_epoch() / kTick; }
  void interrupt(uint32_t /*partialEventId*/) override {}

 private:
  static constexpr std::chrono::nanoseconds kTick{10};
};

// Lays the code object out in `image`, and returns its one kernel's descriptor.
uint64_t load(const char* path, std::vector<char>& image) {
  std::ifstream stream(path, std::ios::binary);
  const std::vector<char> file{std::istreambuf_iterator<char>(stream), {}};
  const auto& header = reinterpret_cast<const Elf64_Ehdr&>(file.at(0));
  const std::span sections(reinterpret_cast<const Elf64_Shdr*>(&file[header.e_shoff]),
                           header.e_shnum);
  const char* names = &file[sections[header.e_shstrndx].sh_offset];
  uint64_t descriptor = 0;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_PROGBITS || section.sh_addr == 0) continue;
    image.resize(std::max(image.size(), section.sh_addr + section.sh_size));
    std::memcpy(&image[section.sh_addr], &file[section.sh_offset], section.sh_size);
    if (std::string_view(names + section.sh_name) == ".rodata") descriptor = section.sh_addr;
  }
  return reinterpret_cast<uint64_t>(&image[descriptor]);
}

}  // namespace

int main() {
  constexpr uint32_t kCount = 1 << 20;
  std::vector<float> terms(kCount);
  std::iota(terms.begin(), terms.end(), 0.0F);
  const std::vector<float> ones(kCount, 1);
  std::vector<float> sums(kCount);
  const struct {
    const float* a;
    const float* b;
    float* sums;
    uint64_t count;
  } arguments{terms.data(), ones.data(), sums.data(), kCount};

  std::vector<char> image;
  Launch launch{.descriptor = load(ADD_KERNEL, image),
                .kernarg = reinterpret_cast<uint64_t>(&arguments),
                .workgroup = {256, 1, 1}};
  FlatMachine machine;
  Cores cores(machine);
  Dispatch dispatch(cores);

  for (const auto [items, launches] : {std::pair{kCount, 5}, std::pair{64U, 50'000}}) {
    launch.grid[0] = items;
    std::array<double, 21> seconds{};
    const uint64_t before = cores.instructionCount();
    for (double& sample : seconds) {
      const std::clock_t start = std::clock();
      for (int repeat = 0; repeat < launches; ++repeat) {
        dispatch.start(launch);
        while (dispatch.run(20'000) == Progress::kRunning) {
        }
      }
      sample = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    }
    std::ranges::sort(seconds);
    const double perLaunch = seconds[seconds.size() / 2] / launches;
    const uint64_t instructions = (cores.instructionCount() - before) / seconds.size() / launches;
    fmt::print("{} work-items: {} wave instructions in {:.2f} us, {:.0f} million a second\n", items,
               instructions, perLaunch * 1e6, static_cast<double>(instructions) / perLaunch / 1e6);
  }

  if (std::ranges::equal(terms, sums, {}, [](float term) { return term + 1; })) return 0;
  fmt::print(stderr, "The sums are wrong. {}\n", dispatch.fault().message);
  return 1;
}
