#include "runtime.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "build_paths.hpp"
#include "emulation.hpp"
#include "injected/auditor.hpp"

namespace hipshot::tools {
namespace {

constexpr const char* kRingVariable = "ROC_AQL_QUEUE_SIZE";

namespace fs = std::filesystem;

constexpr std::string_view kPreloadSeparators = " :";
constexpr std::string_view kRuntimeStem = "libamdhip64.so";

// Of static thread-local storage. It spares most programs the auditor's second start.
constexpr size_t kThreadLocalRoom = 8192;

// LD_PRELOAD has no way to quote a separator, so such a folder is reached through a link. The link
// lives where only this user can change it.
fs::path plainAlias(const fs::path& folder) {
  const fs::path links = fmt::format("/tmp/hipshot-{}", getuid());
  mkdir(links.c_str(), S_IRWXU);
  struct stat status{};
  if (lstat(links.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != getuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw std::runtime_error(fmt::format(
        "LD_PRELOAD cannot name '{}', and {} is not a private folder that could hold a link to it",
        folder.string(), links.string()));
  }
  fs::path link = links / fmt::format("{:016x}", fs::hash_value(folder));
  std::error_code alreadyThere;
  fs::create_directory_symlink(folder, link, alreadyThere);
  if (fs::read_symlink(link) != folder) {
    throw std::runtime_error(fmt::format("remove {}: it leads elsewhere", link.string()));
  }
  return link;
}

// The loader only warns of a preload that it cannot open, and then runs on the wrong runtime.
std::string preloadEntry(const fs::path& library) {
  if (access(library.c_str(), R_OK) != 0) {
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot read '{}'", library.string()));
  }
  if (library.native().find_first_of(kPreloadSeparators) == std::string::npos) return library;
  return plainAlias(library.parent_path()) / library.filename();
}

void dropLibraries(std::vector<std::string>& entries, std::string_view stem) {
  std::erase_if(entries,
                [&](const fs::path& entry) { return entry.filename().native().starts_with(stem); });
}

// `libraries` follow the user's own preloads and the emulator.
Environment preload(const Emulation& emulation, std::span<const fs::path> libraries) {
  Environment environment;
  std::vector<std::string> preloads = entriesOf("LD_PRELOAD", kPreloadSeparators);
  dropLibraries(preloads, kRuntimeStem);
  if (emulation) {
    dropLibraries(preloads, kEmulatorLibrary);
    // A ring's size is the runtime's choice, so the emulator cannot take this liberty itself.
    const emulator::Options options = parseEmulatorOptions(*emulation);
    if (options.strict && options.seed.value_or(0) % 2 == 1 &&
        std::getenv(kRingVariable) == nullptr) {
      environment[kRingVariable] = "64";
    }
    environment[emulator::kOptionsVariable] = *emulation;
    preloads.push_back(preloadEntry(installedLibrary(kEmulatorLibrary)));
  }
  for (const fs::path& library : libraries) preloads.push_back(preloadEntry(library));
  // A C++ program would load the system's first, and ROCm's libraries would have to do with that.
  if (*kCxxLibraryOfBuild != '\0') preloads.push_back(preloadEntry(kCxxLibraryOfBuild));
  environment["LD_PRELOAD"] = fmt::format("{}", fmt::join(preloads, ":"));
  return environment;
}

void addAuditor(Environment& environment) {
  std::vector<std::string> auditors = entriesOf("LD_AUDIT", ":");
  dropLibraries(auditors, loader::kAuditorLibrary);
  auditors.push_back(preloadEntry(installedLibrary(loader::kAuditorLibrary)));
  environment["LD_AUDIT"] = fmt::format("{}", fmt::join(auditors, ":"));

  // It comes first, so that the user's own setting counts.
  const std::string room = fmt::format("{}{}", loader::kThreadLocalRoomTunable, kThreadLocalRoom);
  std::vector<std::string> tunables = entriesOf("GLIBC_TUNABLES", ":");
  std::erase(tunables, room);
  tunables.insert(tunables.begin(), room);
  environment["GLIBC_TUNABLES"] = fmt::format("{}", fmt::join(tunables, ":"));
}

}  // namespace

fs::path runtimeLibrary(Runtime runtime) {
  if (runtime == Runtime::Hipshot) return newestHipshot();
  if (const std::optional<fs::path> stock = findStock()) return *stock;
  throw std::runtime_error("AMD's libamdhip64 is not installed; HIPSHOT_STOCK can name its file");
}

Environment probeEnvironment(Runtime runtime, const Emulation& emulation) {
  std::vector<fs::path> libraries = {runtimeLibrary(runtime)};
  if (const std::optional<fs::path> stock = findStock()) {
    for (const char* name : {"libhsa-runtime64.so.1", "libhsa-runtime64.so"}) {
      if (!fs::exists(stock->parent_path() / name)) continue;
      libraries.push_back(stock->parent_path() / name);
      break;
    }
  }
  Environment environment = preload(emulation, libraries);
  environment["LD_AUDIT"] = "";  // An outer `hipshot run` has no say.
  return environment;
}

Environment runtimeEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const fs::path> wrappers) {
  const bool isStock = runtime == Runtime::Stock;
  Environment environment = preload(emulation, wrappers);
  environment[loader::kLibrariesVariable] = isStock ? "" : newestHipshot().parent_path();
  environment[loader::kStockVariable] = isStock ? namedStock().value_or("") : "";
  addAuditor(environment);
  return environment;
}

}  // namespace hipshot::tools
