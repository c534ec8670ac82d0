#include "installation.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <stdexcept>

#include "build_paths.hpp"
#include "injected/auditor.hpp"
#include "process.hpp"

namespace hipshot::tools {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPrivateFolder = "lib/hipshot";

bool isThere(const fs::path& file) {
  std::error_code unreachable;
  return fs::exists(file, unreachable);
}

// The command lies in its private folder, or in a build folder with the same layout. Only a wheel,
// which cannot hold a link, puts it in the bin folder of the prefix.
const fs::path& ownFolder() {
  static const fs::path folder = [] {
    const fs::path parent = executableFolder().parent_path();
    return isThere(parent / kPrivateFolder) && !isThere(parent / "lib" / loader::kAuditorLibrary)
               ? parent / kPrivateFolder
               : parent;
  }();
  return folder;
}

std::string runtimeName(int abi) { return fmt::format("libamdhip64.so.{}", abi); }

bool isStock(const fs::path& file) {
  std::error_code unreachable;
  return fs::is_regular_file(file, unreachable) &&
         !isThere(fs::canonical(file).replace_filename(loader::kAuditorLibrary));
}

std::vector<fs::path> rocmFolders() {
  std::vector<fs::path> folders;
  // pip puts the private folder beside the lib/pythonX.Y of the same environment.
  std::error_code unreachable;
  for (const fs::path& python : fs::directory_iterator(ownFolder().parent_path(), unreachable)) {
    if (!python.filename().native().starts_with("python")) continue;
    for (const char* packages : {"site-packages", "dist-packages"}) {
      for (const char* wheel : {"_rocm_sdk_core", "torch"}) {
        folders.push_back(python / packages / wheel / "lib");
      }
    }
  }
  if (const char* rocm = std::getenv("ROCM_PATH")) folders.push_back(fs::path(rocm) / "lib");
  for (const std::string& folder : entriesOf("LD_LIBRARY_PATH", ":")) folders.emplace_back(folder);
  folders.insert(folders.end(),
                 {"/opt/rocm/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"});
  return folders;
}

}  // namespace

fs::path installedLibrary(std::string_view name) { return ownFolder() / "lib" / name; }

fs::path installedProgram(std::string_view name) { return ownFolder() / "bin" / name; }

fs::path newestHipshot() {
  for (const int abi : loader::kAbis) {
    if (fs::path file = installedLibrary(runtimeName(abi)); isThere(file)) return file;
  }
  throw std::runtime_error(
      fmt::format("'{}.*' is missing", installedLibrary("libamdhip64.so").string()));
}

std::optional<fs::path> namedStock() {
  if (const char* chosen = std::getenv("HIPSHOT_STOCK"); chosen && *chosen) {
    if (isStock(chosen)) return fs::absolute(chosen);
    throw std::runtime_error(
        fmt::format("HIPSHOT_STOCK={} is not the file of AMD's libamdhip64", chosen));
  }
  if (isStock(kStockOfBuild)) return kStockOfBuild;
  return std::nullopt;
}

std::optional<fs::path> findStock() {
  if (std::optional<fs::path> named = namedStock()) return named;
  for (const fs::path& folder : rocmFolders()) {
    for (const int abi : loader::kAbis) {
      if (isStock(folder / runtimeName(abi))) return fs::absolute(folder / runtimeName(abi));
    }
    if (isStock(folder / "libamdhip64.so")) return fs::absolute(folder / "libamdhip64.so");
  }
  return std::nullopt;
}

}  // namespace hipshot::tools
