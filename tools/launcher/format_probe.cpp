#include "format_probe.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

#include "device/format_cache.hpp"
#include "emulation.hpp"
#include "probing.hpp"

namespace hipshot::tools {
namespace {

namespace fs = std::filesystem;

// Answers are filed under names that only a started ROCr can give. To spare every run that cost, a
// second entry, filed under a description that is cheap to make, lists the names behind it.

// Empty if no GPU here is new enough.
std::string describeRealGpus() {
  std::string description;
  std::error_code noDriver;
  for (const fs::directory_entry& node :
       fs::directory_iterator("/sys/class/kfd/kfd/topology/nodes", noDriver)) {
    std::map<std::string, std::uint64_t> properties;
    std::ifstream file(node.path() / "properties");
    for (std::string name; file >> name;) file >> properties[name];
    if (properties["gfx_target_version"] < kFirstFormat4Target) continue;
    description +=
        fmt::format("target {} device {} firmware {}; ", properties["gfx_target_version"],
                    properties["device_id"], properties["fw_version"]);
  }
  return description;
}

// Another build of the emulator may name its GPUs differently.
std::string describeEmulator(std::string_view profile) {
  const fs::path library = installedLibrary("libhipshot-emulator-gpu.so");
  std::error_code missing;
  return fmt::format("{} in {} of {}; ", profile, library.string(),
                     fs::last_write_time(library, missing).time_since_epoch().count());
}

std::string describeVisibility() {
  std::string description;
  for (const char* name : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const char* value = std::getenv(name)) description += fmt::format("{}={}; ", name, value);
  }
  return description;
}

bool allAnswered(const std::string& description) {
  const std::optional<std::string> names = device::readCacheEntry(description);
  if (!names || names->empty()) return false;
  std::istringstream lines(*names);
  for (std::string gpu; std::getline(lines, gpu);) {
    if (!device::cachedFormat4Support(gpu).has_value()) return false;
  }
  return true;
}

Completion tryDispatch(const Emulation& emulation, const Gpu& gpu, const char* format) {
  Completion completion = runChild(probeCommand(
      Runtime::Hipshot, emulation, {"dispatch", gpu.ordinal}, {{kFormatVariable, format}}));
  if (completion.kind == Completion::Kind::TimedOut) {
    fmt::print(stderr, "hipshot: the packet format probe hung; set {} to go without it\n",
               kFormatVariable);
  }
  return completion;
}

// A failure means "no" only where the same work succeeds in a base packet.
void probeGpu(const Emulation& emulation, const Gpu& gpu) {
  const Completion attempt = tryDispatch(emulation, gpu, "4");
  if (attempt.succeeded()) {
    device::storeFormat4Support(gpu.identity, true);
  } else if (attempt.kind == Completion::Kind::Exited && attempt.code == kProbeDispatchFailed &&
             tryDispatch(emulation, gpu, "base").succeeded()) {
    device::storeFormat4Support(gpu.identity, false);
  }
}

}  // namespace

void probeFormat4Once(const Emulation& emulation) {
  if (const char* chosen = std::getenv(kFormatVariable); chosen && *chosen) return;

  // Of the emulator's options only the profile bears on the answer, and others would spoil the
  // attempt. The number of GPUs is kept, for the variables that hide some.
  Emulation plain;
  std::string description;
  if (emulation) {
    const emulator::Options options = parseEmulatorOptions(*emulation);
    const char* profile = emulator::nameOf(options.profile);
    plain = fmt::format("{},gpus={}", profile, options.gpus);
    description = describeEmulator(profile);
  } else {
    description = describeRealGpus();
    if (description.empty()) return;
  }
  description += describeVisibility();
  if (allAnswered(description)) return;
  // An answer that cannot be stored would never reach the library.
  if (!device::writeCacheEntry(description, "")) {
    fmt::print(stderr,
               "hipshot: packet format 4 is not tried, since the answer cannot be cached. Set "
               "XDG_CACHE_HOME to a folder that you can write, or choose a format with {}\n",
               kFormatVariable);
    return;
  }

  std::string names;
  for (const Gpu& gpu : kindsOfGpu(plain)) {
    if (!gpu.mayTakeExtFormats) continue;
    names += gpu.identity + '\n';
    if (!device::cachedFormat4Support(gpu.identity).has_value()) probeGpu(plain, gpu);
  }
  device::writeCacheEntry(description, names);
}

}  // namespace hipshot::tools
