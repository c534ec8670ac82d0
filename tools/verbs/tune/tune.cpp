#include "tune.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/printable.hpp"
#include "launcher/format_probe.hpp"
#include "launcher/text.hpp"
#include "publication/tuning.hpp"
#include "race.hpp"
#include "verbs/probes.hpp"

namespace hipshot::tools::tune {
namespace {

namespace fs = std::filesystem;

// The trials take a while and have their risk, so what would lose their result is found out first.
fs::path writableFileFor(const Gpu& gpu) {
  const std::optional<fs::path> file = publication::tuningFile(gpu.silicon);
  std::error_code error;
  if (file) fs::create_directories(file->parent_path(), error);
  if (!file || error || access(file->parent_path().c_str(), W_OK) != 0) {
    throw std::runtime_error(
        "a choice could not be stored; set XDG_CACHE_HOME to a folder that you can write");
  }
  return *file;
}

class Tuner {
 public:
  Tuner(const Settings& settings, const Gpu& gpu)
      : settings_(settings),
        gpu_(gpu),
        file_(writableFileFor(gpu)),
        stored_(publication::tunedWay(gpu.silicon)) {}

  bool tune() {
    fmt::print("GPU {}: {}\n\nRight results\n", gpu_.ordinal, printable(gpu_.silicon));
    const size_t probes = probesOf(Way::Host).size() * (gpu_.mayTakePm4 ? 3 : 2);
    const Prober prober(settings_.emulation, gpu_,
                        Seconds(settings_.seconds / static_cast<double>(probes)));
    if (!prober.passes(Way::Host)) return giveUp();
    if (!hasConsentToRisk(settings_.hasConsent)) {
      fmt::print("Nothing else was tried, and nothing has changed.\n");
      return false;
    }
    race_.ways[Way::Host];
    for (const Way way : {Way::Device, Way::Pm4}) {
      prober.passes(way) ? void(race_.ways[way]) : disqualify(way);
    }

    fmt::print("\nSpeed\n");
    timeByTurns();
    if (!race_.ways.contains(Way::Host)) return giveUp();
    fmt::print("{}\n", race_.table(settings_.emulation.has_value()));
    store(race_.winner());
    return true;
  }

 private:
  // A stored way goes as soon as it fails, since the machine may not outlast the trials.
  void disqualify(Way way) {
    race_.ways.erase(way);
    if (way == stored_) fs::remove(file_);
  }

  bool giveUp() const {
    fs::remove(file_);
    fmt::print(
        "\nFAILED: the default way does not work, so no choice is stored. Please paste the "
        "report of\n`hipshot doctor` into a bug.\n");
    return false;
  }

  // Each sample is a process of its own, since much of the noise is the same within one.
  void timeByTurns() {
    constexpr unsigned kSamples = 5;
    bool stockWorks = findStock().has_value();
    for (unsigned sample = 0; sample < kSamples; ++sample) {
      for (const Way way : publication::kWays) {
        if (race_.ways.contains(way) &&
            !addSample(Runtime::Hipshot, nameOf(way), race_.ways[way])) {
          disqualify(way);
        }
      }
      stockWorks = stockWorks && addSample(Runtime::Stock, "stock", race_.stock);
    }
  }

  // `name` is that of the way, which stock ignores.
  bool addSample(Runtime runtime, std::string_view name, Times& times) const {
    std::fflush(stdout);
    Command command = probeCommand(runtime, settings_.emulation, {"replay", gpu_.ordinal},
                                   {{publication::kWayVariable, std::string(name)}});
    command.keepErrors = false;
    command.timeLimit = Seconds(60);
    const Completion run = runChild(command);
    bool isWhole = run.succeeded();
    for (size_t graph = 0; graph < times.size(); ++graph) {
      const probe::Workload& replay = probe::kReplays[graph];
      const double time = microsecondsIn(run, replay.title).value_or(0);
      if (time > 0) times[graph].push_back(time / replay.nodes());
      isWhole &= time > 0;
    }
    if (!isWhole) fmt::print("  {:34}could not be timed, {}\n", name, run.describe());
    return isWhole;
  }

  void store(Way way) const {
    if (!publication::storeTunedWay(gpu_.silicon, way)) {
      throw std::runtime_error(fmt::format("cannot write '{}'", file_.string()));
    }
    fmt::print("hipshot will publish by {} on this GPU, since {}.\n", nameOf(way),
               way == Way::Host ? "no other way that works is faster beyond the noise"
                                : "that works, and is the fastest");
    fmt::print("That is kept in {}; `hipshot tune --forget` undoes it.\n",
               printable(file_.native()));
  }

  const Settings& settings_;
  const Gpu& gpu_;
  fs::path file_;
  std::optional<Way> stored_;  // before this run
  Race race_;
};

}  // namespace

bool run(const Settings& settings) {
  if (settings.forgets) {
    fmt::print("{}. The host publishes, unless {} says otherwise.\n",
               publication::forgetTunedWays() != 0 ? "Every stored choice is forgotten"
                                                   : "No choice was stored",
               publication::kWayVariable);
    return true;
  }
  probeFormat4Once(settings.emulation);
  const std::vector<Gpu> gpus = kindsOfGpu(settings.emulation);
  if (gpus.empty()) fmt::print("No GPU can be used; `hipshot doctor` tells why.\n");
  bool areAllTuned = !gpus.empty();
  for (const Gpu& gpu : gpus) {
    if (&gpu != gpus.data()) fmt::print("\n");
    areAllTuned &= Tuner(settings, gpu).tune();
  }
  if (const std::optional<Way> forced = publication::forcedWay()) {
    fmt::print("{}={} is set, and overrides any stored choice.\n", publication::kWayVariable,
               nameOf(*forced));
  }
  return areAllTuned;
}

}  // namespace hipshot::tools::tune
