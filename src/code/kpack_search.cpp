#include "code/kpack_search.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <mutex>
#include <ranges>

#include "base/log.hpp"
#include "base/settings.hpp"
#include "base/utility.hpp"
#include "code/kpack_archive.hpp"
#include "code/mapped_file.hpp"
#include "code/target.hpp"

namespace hipshot::code {
namespace {

// The variables of AMD's own reader.
struct Settings {
  static bool isOn(const char* variable) {
    return !setting(variable).empty() && !setting(variable).starts_with('0');
  }

  static std::vector<std::string> pathsIn(const char* variable) {
    std::vector<std::string> paths;
    for (const auto part : std::views::split(setting(variable), ':')) {
      if (!part.empty()) paths.emplace_back(part.begin(), part.end());
    }
    return paths;
  }

  const bool isDisabled = isOn("ROCM_KPACK_DISABLE");
  const bool explains = isOn("ROCM_KPACK_DEBUG");
  const std::vector<std::string> onlyPaths = pathsIn("ROCM_KPACK_PATH");
  const std::vector<std::string> firstPaths = pathsIn("ROCM_KPACK_PATH_PREFIX");
};

void explain(std::string_view path, std::string_view finding) {
  if (immortal<Settings>().explains) report(fmt::format("kpack: {}: {}", path, finding));
}

// Ends with a slash. The kernel's name for a mapped file has no links in it, and unlike the dynamic
// loader's it does not depend on the working directory. Empty if no file is mapped there.
std::string folderOfFileAt(const void* place) {
  const auto address = reinterpret_cast<uintptr_t>(place);
  std::ifstream mappings("/proc/self/maps");
  for (std::string line; std::getline(mappings, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR, &start, &end);
    if (address < start || address >= end) continue;
    const size_t path = line.find('/');
    return path == std::string::npos ? "" : line.substr(path, line.rfind('/') + 1 - path);
  }
  return "";
}

std::vector<std::string> archivePaths(const KpackReference& reference,
                                      std::span<const std::string> targets) {
  constexpr std::string_view kPlaceholder = "@GFXARCH@";
  const Settings& settings = immortal<Settings>();
  if (!settings.onlyPaths.empty()) return settings.onlyPaths;
  std::vector<std::string> paths = settings.firstPaths;
  const std::string folder = folderOfFileAt(reference.binaryName.data());
  for (const std::string_view pattern : reference.searchPaths) {
    // The working directory is no place to take code from unasked.
    if (!pattern.starts_with('/') && folder.empty()) continue;
    const std::string path = (pattern.starts_with('/') ? "" : folder) + std::string(pattern);
    const size_t placeholder = path.find(kPlaceholder, path.size() - pattern.size());
    if (placeholder == std::string::npos) {
      paths.push_back(path);
      continue;
    }
    for (const std::string& target : targets) {
      paths.push_back(std::string(path).replace(placeholder, kPlaceholder.size(), target));
    }
  }
  return paths;
}

struct OpenArchive {
  // What tells a file from one that has taken its place.
  using Identity = std::tuple<dev_t, ino_t, off_t, time_t, long>;

  OpenArchive(const std::string& path, Identity identity)
      : path(path), identity(std::move(identity)), file(path.c_str()), contents(file.bytes()) {
    file.dropPages();
  }

  std::string path;
  Identity identity;
  MappedFile file;
  KpackArchive contents;
};

// An archive serves many translation units, so its table is read once. Null if there is no file.
std::shared_ptr<const OpenArchive> openArchive(const std::string& path) {
  struct Cache {
    std::mutex mutex;
    std::unordered_map<std::string, std::shared_ptr<const OpenArchive>> byPath;
  };
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) return nullptr;
  const OpenArchive::Identity identity = {status.st_dev, status.st_ino, status.st_size,
                                          status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  auto& cache = immortal<Cache>();
  std::unique_lock lock(cache.mutex);
  if (const auto& known = cache.byPath[path]; known && known->identity == identity) return known;
  lock.unlock();
  const auto opened = std::make_shared<const OpenArchive>(path, identity);
  lock.lock();
  return cache.byPath[path] = opened;
}

// An archive that is damaged, or that lacks the unit, does not end the search: one for an xnack
// setting may hold only the few units that depend on it.
class Search {
 public:
  Search(std::string unit, std::vector<std::string> paths)
      : unit_(std::move(unit)), paths_(std::move(paths)) {
    for (const std::string& path : paths_) {
      try {
        const auto archive = openArchive(path);
        explain(path, archive ? "opened" : "not found");
        if (archive) archives_.push_back(archive);
      } catch (const Error& damage) {
        note(path, damage);
      }
    }
  }

  std::optional<ObjectFile> find(const std::string& target) {
    for (const auto& archive : archives_) {
      try {
        std::optional<OwnedBytes> entry = archive->contents.extract(unit_, target);
        if (!entry) continue;
        archive->file.dropPages();
        explain(archive->path, fmt::format("has {} for {}", unit_, target));
        return ObjectFile(std::move(*entry));
      } catch (const Error& damage) {
        note(archive->path, damage);
      }
    }
    return std::nullopt;
  }

  [[noreturn]] void giveUp(const device::Isa& gpu) const {
    std::string cause =
        fmt::format("no kpack archive has the device code of {} for {}; ", unit_, gpu.target);
    if (!faults_.empty()) {
      cause += fmt::to_string(fmt::join(faults_, "; "));
    } else if (paths_.empty()) {
      cause += "the binary names no place to look";
    } else {
      cause += fmt::format("install the package's kernels for {}, as one of {}", gpu.processor,
                           fmt::join(paths_, ", "));
    }
    fail(hipErrorInvalidImage, cause);
  }

 private:
  void note(const std::string& path, const Error& damage) {
    explain(path, damage.what());
    faults_.push_back(fmt::format("{}: {}", path, damage.what()));
  }

  const std::string unit_;
  const std::vector<std::string> paths_;
  std::vector<std::shared_ptr<const OpenArchive>> archives_;
  std::vector<std::string> faults_;
};

}  // namespace

ObjectFile findInKpackArchives(const void* reference, uint32_t unit, const device::Isa& gpu) {
  constexpr size_t kMostReferenceBytes = size_t{64} << 10;
  requireSound(!immortal<Settings>().isDisabled,
               "the device code is in kpack archives, and ROCM_KPACK_DISABLE is set");
  const KpackReference parsed(sliceAtMost(unsizedBytes(reference), 0, kMostReferenceBytes));
  const std::vector<std::string> targets = targetsFor(gpu);
  Search search(fmt::format("{}#{}", parsed.binaryName, unit), archivePaths(parsed, targets));
  for (const std::string& target : targets) {
    if (std::optional<ObjectFile> file = search.find(target)) return *file;
  }
  search.giveUp(gpu);
}

}  // namespace hipshot::code
