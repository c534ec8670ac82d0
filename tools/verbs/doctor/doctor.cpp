#include "doctor.hpp"

#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "base/ignored_variables.hpp"
#include "base/printable.hpp"
#include "base/settings.hpp"
#include "launcher/format_probe.hpp"
#include "launcher/text.hpp"
#include "probe/facts.hpp"
#include "time_table.hpp"
#include "verbs/probes.hpp"

namespace hipshot::tools::doctor {
namespace {

namespace fs = std::filesystem;
using probe::firstLineOf;
using probe::printFact;

std::string describeRuntime(Runtime runtime, const Emulation& emulation) {
  Command command = probeCommand(runtime, emulation, {"version"});
  command.keepErrors = false;
  const Completion version = runChild(command);
  return fmt::format("HIP {}, {}",
                     version.succeeded() ? trimmed(version.output) : "version unknown",
                     fs::canonical(runtimeLibrary(runtime)).string());
}

std::string describeSystem() {
  utsname system{};
  uname(&system);
  const std::string driver = firstLineOf("/sys/module/amdgpu/version");
  return fmt::format("{} {}{}", system.sysname, system.release,
                     driver.empty() ? "" : ", amdgpu " + driver);
}

// Those of hipshot, HIP and ROCr alone, since the report is meant to be made public.
std::string describeSettings() {
  constexpr std::array kPrefixes = {"HIPSHOT_",
                                    "HIP_",
                                    "HSA_",
                                    "ROCR_",
                                    "ROCM_KPACK_",
                                    "AMD_SERIALIZE_KERNEL=",
                                    "CUDA_VISIBLE_DEVICES=",
                                    "GPU_MAX_HW_QUEUES=",
                                    "GPU_PINNED_MIN_XFER_SIZE=",
                                    "ROC_AQL_QUEUE_SIZE="};
  std::vector<std::string_view> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    if (std::ranges::any_of(kPrefixes,
                            [&](const char* one) { return assignment.starts_with(one); })) {
      settings.push_back(assignment);
    }
  }
  return settings.empty() ? "none" : fmt::format("{}", fmt::join(settings, " "));
}

std::string describeIgnoredSettings() {
  std::vector<std::string> settings;
  for (const IgnoredVariable& variable : kIgnoredVariables) {
    const std::string_view value = setting(variable.name);
    if (!value.empty()) settings.push_back(fmt::format("{}={}", variable.name, value));
  }
  return settings.empty() ? "none is set" : fmt::format("{}", fmt::join(settings, " "));
}

void listIgnoredVariables() {
  constexpr size_t kColumns = 100;
  fmt::print("\nStock's variables that hipshot ignores:");
  size_t column = kColumns;
  for (const IgnoredVariable& variable : kIgnoredVariables) {
    const std::string word = fmt::format(" {}", variable.name);
    if (column + word.size() > kColumns) {
      fmt::print("\n ");
      column = 1;
    }
    fmt::print("{}", word);
    column += word.size();
  }
  fmt::print("\n");
}

const char* whyNoGpu(const Emulation& emulation) {
  constexpr const char* kDriver = "/dev/kfd";
  if (emulation || access(kDriver, R_OK | W_OK) == 0) return "see above";
  if (errno == ENOENT) return "/dev/kfd is missing. Load the amdgpu driver, or try --emulate";
  return "this user cannot open /dev/kfd. Join the group that owns it, often render";
}

std::vector<Probe> probesOfDefaults() {
  return {{"order in a chain", "chain"},
          {"order across branches", "branches"},
          {"order across streams", "streams"},
          {"visibility to and from the host", "visibility"},
          {"edits during launches", "edits"},
          {"order between GPUs", "gpus"},
          {"peer access", "peers"},
          {"sharing between processes", "sharing"},
          {"conditional loops", "loops"}};
}

std::vector<Probe> probesOfFormats() {
  return {{"base packets", "branches", {{kFormatVariable, "base"}}},
          {"format 3", "branches", {{kFormatVariable, "3"}}},
          {"format 4", "branches", {{kFormatVariable, "4"}}}};
}

class Doctor {
 public:
  explicit Doctor(const Settings& settings) : settings_(settings) {}

  bool describeMachine() {
    const Emulation& emulation = settings_.emulation;
    printFact("hipshot", HIPSHOT_VERSION ", " + describeRuntime(Runtime::Hipshot, emulation));
    try {
      printFact("stock", describeRuntime(Runtime::Stock, emulation));
      hasStock_ = true;
    } catch (const std::runtime_error& missing) {
      printFact("stock", missing.what());
    }
    printFact("system", describeSystem());
    if (emulation) printFact("emulator", *emulation);
    printFact("settings", printable(describeSettings()));
    printFact("ignored", printable(describeIgnoredSettings()));
    std::fflush(stdout);

    probeFormat4Once(emulation);
    const Completion gpus = runChild(probeCommand(Runtime::Hipshot, emulation, {"describe"}));
    fmt::print("{}", gpus.output);
    if (gpus.kind != Completion::Kind::Exited) fmt::print("{}\n", gpus.describe());
    listIgnoredVariables();
    return gpus.succeeded();
  }

  // Returns the number of faults. What is not the default may fail: that is news, but no fault.
  size_t selfTest(const Gpu& gpu, double seconds) const {
    const std::vector<Probe> defaults = probesOfDefaults();
    // Older GPUs are known to stop their queues on the newer formats.
    const std::vector<Probe> formats =
        gpu.mayTakeExtFormats ? probesOfFormats() : std::vector<Probe>();
    const size_t probes =
        defaults.size() + formats.size() + probesOf(Way::Device).size() * (gpu.mayTakePm4 ? 2 : 1);
    const Prober prober(settings_.emulation, gpu, Seconds(seconds / static_cast<double>(probes)));

    fmt::print("\nSelf-test of GPU {}\n", gpu.ordinal);
    size_t faults = 0;
    for (const Probe& probe : defaults) {
      if (prober.passes(probe, "FAILED")) continue;
      ++faults;
      // Stock has no conditional nodes.
      if (!hasStock_ || probe.check == std::string_view("loops")) continue;
      fmt::print("      On stock it {}.\n",
                 prober.attempt(Runtime::Stock, probe).succeeded() ? "passes" : "fails too");
    }
    for (const Probe& probe : formats) prober.passes(probe, "does not work here");
    if (hasConsentToRisk(settings_.hasConsent)) {
      for (const Way way : {Way::Device, Way::Pm4}) prober.passes(way);
    }
    return faults;
  }

  // Returns whether hipshot ran all of the work.
  bool compareTimes(const Gpu& gpu) const {
    fmt::print("\nTimes of GPU {}\n", gpu.ordinal);
    std::fflush(stdout);
    const auto timeOn = [&](Runtime runtime) {
      Command command = probeCommand(runtime, settings_.emulation, {"time", gpu.ordinal});
      command.keepErrors = false;
      command.timeLimit = Seconds(120);
      return runChild(command);
    };
    const Completion ours = timeOn(Runtime::Hipshot);
    const auto stock = hasStock_ ? std::optional(timeOn(Runtime::Stock)) : std::nullopt;
    fmt::print("{}", timeTable(stock, ours, settings_.emulation.has_value()));
    return ours.succeeded();
  }

 private:
  const Settings& settings_;
  bool hasStock_ = false;
};

}  // namespace

bool run(const Settings& settings) {
  Doctor doctor(settings);
  const std::vector<Gpu> gpus =
      doctor.describeMachine() ? kindsOfGpu(settings.emulation) : std::vector<Gpu>();
  if (gpus.empty()) {
    fmt::print("\nNo GPU can be used: {}.\n", whyNoGpu(settings.emulation));
    return false;
  }
  if (settings.seconds == 0) return true;

  size_t faults = 0;
  for (const Gpu& gpu : gpus) {
    faults += doctor.selfTest(gpu, settings.seconds / static_cast<double>(gpus.size()));
    if (faults == 0 && !doctor.compareTimes(gpu)) ++faults;
  }
  if (faults == 0) {
    fmt::print("\nhipshot's defaults work on {}.\n",
               settings.emulation ? "the emulator" : "this machine");
  } else {
    fmt::print("\nFAILED: {} of the checks. Please paste this whole report into a bug.\n", faults);
  }
  return faults == 0;
}

}  // namespace hipshot::tools::doctor
