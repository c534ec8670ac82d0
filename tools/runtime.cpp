#include "runtime.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "emulation.hpp"
#include "format_probe.hpp"

namespace hipshot::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPreloadSeparators = " :";
constexpr std::string_view kRuntimeStem = "libamdhip64.so";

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

std::vector<std::string> inheritedPreloads(bool dropEmulator) {
  std::vector<std::string> entries;
  const char* variable = std::getenv("LD_PRELOAD");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    const std::string_view entry = rest.substr(0, rest.find_first_of(kPreloadSeparators));
    rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    const std::string name = fs::path(entry).filename();
    const bool replaced =
        name.starts_with(kRuntimeStem) || (dropEmulator && name == kEmulatorLibrary);
    if (!entry.empty() && !replaced) entries.emplace_back(entry);
  }
  return entries;
}

fs::path runtimeLibrary(Runtime runtime) {
  if (runtime == Runtime::Hipshot) return installedLibrary(kRuntimeStem);  // a link, to either ABI
  fs::path stock = HIPSHOT_STOCK_LIBRARY;
  if (stock.empty()) {
    throw std::runtime_error(
        "this build knows no stock libamdhip64; configure it with -DHIPSHOT_STOCK_LIBRARY=PATH");
  }
  return stock;
}

}  // namespace

fs::path installedLibrary(std::string_view name) {
  return executableFolder().parent_path() / "lib" / name;
}

Environment preloadEnvironment(Runtime runtime, const Emulation& emulation,
                               std::span<const fs::path> wrappers) {
  Environment environment;
  std::vector<std::string> preloads = inheritedPreloads(emulation.has_value());
  if (emulation) {
    parseEmulatorOptions(*emulation);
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

Environment prepareRuntime(Runtime runtime, const Emulation& emulation,
                           std::span<const fs::path> wrappers) {
  Environment environment = preloadEnvironment(runtime, emulation, wrappers);
  if (runtime == Runtime::Hipshot) probeFormat4Once(emulation);
  return environment;
}

}  // namespace hipshot::tools
