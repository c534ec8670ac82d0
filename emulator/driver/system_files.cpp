#include "driver/system_files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <filesystem>
#include <string_view>

#include "driver/driver.hpp"

namespace hipshot::emulator {
namespace {

// The tree's name for a path, with no slash at its end.
std::string nameOf(const char* path) {
  using Link = std::pair<std::string_view, std::string_view>;
  std::string name = path;
  for (const auto& [link, target] :
       {Link{kLinkToKfdFolder, kKfdFolder}, Link{kLinkToPciBusFolder, kPciBusFolder}}) {
    if (name.starts_with(link)) name.replace(0, link.size(), target);
  }
  name = std::filesystem::path(name).lexically_normal();
  if (name.ends_with('/')) name.pop_back();
  return name;
}

}  // namespace

int SystemFiles::open(const char* path) const {
  const auto found = tree_.find(nameOf(path));
  if (found == tree_.end()) return -ENOENT;
  const std::string& contents = found->second;
  const int file = memfd_create("hipshot-emulator-file", MFD_CLOEXEC);
  if (file < 0) return -errno;
  if (pwrite(file, contents.data(), contents.size(), 0) == std::ssize(contents)) return file;
  close(file);
  return -EIO;
}

int SystemFiles::describe(const char* path, struct stat& status) const {
  const std::string name = nameOf(path);
  const auto file = tree_.find(name);
  if (file == tree_.end() && !list(name)) return -ENOENT;
  status = {};
  status.st_mode = file == tree_.end() ? S_IFDIR | 0555 : S_IFREG | 0444;
  status.st_size = file == tree_.end() ? 0 : std::ssize(file->second);
  return 0;
}

int SystemFiles::resolve(const char* path, char* resolved) const {
  struct stat status{};
  const int result = describe(path, status);
  if (result == 0) snprintf(resolved, PATH_MAX, "%s", nameOf(path).c_str());
  return result;
}

std::optional<SystemFiles::Listing> SystemFiles::list(const std::string& folder) const {
  const std::string prefix = folder + '/';
  std::optional<Listing> listing;
  for (auto file = tree_.lower_bound(prefix);
       file != tree_.end() && file->first.starts_with(prefix); ++file) {
    std::vector<dirent>& entries = (listing ? *listing : listing.emplace()).entries;
    const std::string_view rest = std::string_view(file->first).substr(prefix.size());
    const std::string_view name = rest.substr(0, rest.find('/'));
    if (name.empty() || (!entries.empty() && name == entries.back().d_name)) continue;
    dirent& entry = entries.emplace_back();
    entry.d_type = name == rest ? DT_REG : DT_DIR;
    name.copy(entry.d_name, sizeof entry.d_name - 1);
  }
  return listing;
}

int SystemFiles::startListing(DIR* handle, const char* path) {
  std::optional<Listing> listing = list(nameOf(path));
  if (!listing) return -ENOENT;
  const std::lock_guard lock(mutex_);
  listings_[handle] = std::move(*listing);
  return 0;
}

std::optional<dirent*> SystemFiles::nextEntry(DIR* handle) {
  const std::lock_guard lock(mutex_);
  const auto found = listings_.find(handle);
  if (found == listings_.end()) return std::nullopt;
  auto& [entries, next] = found->second;
  return next < entries.size() ? &entries[next++] : nullptr;
}

void SystemFiles::endListing(DIR* handle) {
  const std::lock_guard lock(mutex_);
  listings_.erase(handle);
}

}  // namespace hipshot::emulator
