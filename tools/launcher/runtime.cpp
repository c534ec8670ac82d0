#include "runtime.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "emulation.hpp"

namespace hipshot::tools {
namespace {

constexpr const char* kRingVariable = "ROC_AQL_QUEUE_SIZE";

namespace fs = std::filesystem;

constexpr std::string_view kPreloadSeparators = " :";
constexpr std::string_view kRuntimeStem = "libamdhip64.so";
constexpr std::string_view kAuditorLibrary = "libhipshot-auditor.so";
constexpr std::string_view kRoomForThreadLocals = "glibc.rtld.optional_static_tls=8192";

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

// The entries of a list in the environment, without empty ones.
std::vector<std::string> entriesOf(const char* variable, std::string_view separators) {
  std::vector<std::string> entries;
  const char* list = std::getenv(variable);
  for (std::string_view rest = list ? list : ""; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(separators));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    if (!entry.empty()) entries.emplace_back(entry);
  }
  return entries;
}

void dropLibraries(std::vector<std::string>& entries, std::string_view stem) {
  std::erase_if(entries,
                [&](const fs::path& entry) { return entry.filename().native().starts_with(stem); });
}

fs::path findStock() {
  const auto isHipshot = [](const fs::path& file) {
    std::error_code missing;
    return fs::equivalent(file, installedLibrary(kRuntimeStem), missing);
  };
  if (const char* chosen = std::getenv("HIPSHOT_STOCK"); chosen && *chosen) {
    if (!fs::is_regular_file(chosen) || isHipshot(chosen)) {
      throw std::runtime_error(
          fmt::format("HIPSHOT_STOCK={} is not the file of AMD's libamdhip64", chosen));
    }
    return fs::absolute(chosen);
  }

  std::vector<fs::path> folders;
  if (const char* rocm = std::getenv("ROCM_PATH")) folders.push_back(fs::path(rocm) / "lib");
  for (const std::string& folder : entriesOf("LD_LIBRARY_PATH", ":")) folders.emplace_back(folder);
  folders.insert(folders.end(),
                 {"/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"});
  std::vector<fs::path> files = {HIPSHOT_STOCK_LIBRARY};
  for (const fs::path& folder : folders) files.push_back(folder / HIPSHOT_RUNTIME_FILE);
  for (const fs::path& file : files) {
    if (access(file.c_str(), R_OK) == 0 && !isHipshot(file)) return fs::absolute(file);
  }
  throw std::runtime_error("AMD's " HIPSHOT_RUNTIME_FILE
                           " is not installed; HIPSHOT_STOCK can name its file");
}

void addAuditor(Environment& environment) {
  std::vector<std::string> auditors = entriesOf("LD_AUDIT", ":");
  dropLibraries(auditors, kAuditorLibrary);
  auditors.push_back(preloadEntry(installedLibrary(kAuditorLibrary)));
  environment["LD_AUDIT"] = fmt::format("{}", fmt::join(auditors, ":"));

  // With an auditor, glibc sizes static thread-local storage before it has seen the program's
  // libraries, and those such as jemalloc no longer fit. Of two settings the later counts.
  std::vector<std::string> tunables = entriesOf("GLIBC_TUNABLES", ":");
  std::erase(tunables, kRoomForThreadLocals);
  tunables.emplace(tunables.begin(), kRoomForThreadLocals);
  environment["GLIBC_TUNABLES"] = fmt::format("{}", fmt::join(tunables, ":"));
}

}  // namespace

fs::path runtimeLibrary(Runtime runtime) {
  // hipshot's is a link, to either ABI.
  return runtime == Runtime::Hipshot ? installedLibrary(kRuntimeStem) : findStock();
}

fs::path installedLibrary(std::string_view name) {
  return executableFolder().parent_path() / "lib" / name;
}

Environment preloadEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const fs::path> wrappers) {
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
  for (const fs::path& wrapper : wrappers) preloads.push_back(preloadEntry(wrapper));
  preloads.push_back(preloadEntry(runtimeLibrary(runtime)));
  // A C++ program would load the system's first, and ROCm's libraries would have to do with that.
  if (const fs::path cxx = HIPSHOT_CXX_LIBRARY; !cxx.empty()) preloads.push_back(preloadEntry(cxx));
  environment["LD_PRELOAD"] = fmt::format("{}", fmt::join(preloads, ":"));
  return environment;
}

Environment runtimeEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const fs::path> wrappers) {
  Environment environment = preloadEnvironment(runtime, emulation, wrappers);
  addAuditor(environment);
  return environment;
}

}  // namespace hipshot::tools
