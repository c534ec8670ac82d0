// The part of sysfs that the emulated driver publishes: a read-only tree that exists only in
// memory.
#pragma once

#include <dirent.h>
#include <sys/stat.h>

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace hipshot::emulator {

// The contents of files by absolute path. A path that ends in a slash is a folder, which need be
// named only if it may be empty.
using FileTree = std::map<std::string, std::string>;

// Calls that can fail return a negated errno value. Any thread may call any of them.
class SystemFiles {
 public:
  explicit SystemFiles(FileTree tree) : tree_(std::move(tree)) {}

  // Returns a descriptor that the caller closes.
  int open(const char* path) const;
  int describe(const char* path, struct stat& status) const;
  // Writes the path without its links, in at most PATH_MAX bytes.
  int resolve(const char* path, char* resolved) const;

  // A listing goes by the handle of some real folder, which the caller keeps open meanwhile.
  int startListing(DIR* handle, const char* path);
  // Nothing if the handle is not a listing's, and null after the last entry.
  std::optional<dirent*> nextEntry(DIR* handle);
  void endListing(DIR* handle);

 private:
  struct Listing {
    std::vector<dirent> entries;
    size_t next = 0;
  };

  // Nothing if there is no such folder.
  std::optional<Listing> list(const std::string& folder) const;

  const FileTree tree_;
  std::mutex mutex_;
  std::unordered_map<DIR*, Listing> listings_;
};

}  // namespace hipshot::emulator
