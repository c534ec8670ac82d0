#include "format_cache.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace hipshot::device {
namespace {

namespace fs = std::filesystem;

// A file holds its key, the text and an end mark, so that neither two keys with one file name nor a
// file cut short can give a wrong answer.
constexpr std::string_view kAfterKey = "\n";
constexpr std::string_view kEndMark = "\nend\n";
constexpr size_t kMaxFileBytes = 16384;

constexpr std::string_view kSupported = "yes";
constexpr std::string_view kRejected = "no";

}  // namespace

std::optional<fs::path> cacheFolder() {
  // The XDG specification has relative paths ignored.
  if (const char* cache = std::getenv("XDG_CACHE_HOME"); cache && cache[0] == '/') {
    return fs::path(cache) / "hipshot/format4";
  }
  if (const char* home = std::getenv("HOME"); home && home[0] == '/') {
    return fs::path(home) / ".cache/hipshot/format4";
  }
  return std::nullopt;
}

// FNV-1a: std::hash may differ between the builds that share the cache.
std::string fingerprintOf(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::optional<fs::path> cacheFile(std::string_view key, std::string_view prefix) {
  std::optional<fs::path> path = cacheFolder();
  if (path) *path /= std::string(prefix) + fingerprintOf(key);
  return path;
}

std::optional<std::string> readCacheEntry(std::string_view key, std::string_view prefix) {
  const std::optional<fs::path> path = cacheFile(key, prefix);
  if (!path) return std::nullopt;
  std::ifstream file(*path, std::ios::binary);
  std::string bytes(kMaxFileBytes, '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));

  std::string_view text(bytes.data(), static_cast<size_t>(file.gcount()));
  const std::string start = std::string(key).append(kAfterKey);
  if (!text.starts_with(start)) return std::nullopt;
  text.remove_prefix(start.size());
  if (!text.ends_with(kEndMark)) return std::nullopt;
  text.remove_suffix(kEndMark.size());
  return std::string(text);
}

bool writeCacheEntry(std::string_view key, std::string_view text, std::string_view prefix) {
  const std::optional<fs::path> path = cacheFile(key, prefix);
  if (!path) return false;
  std::error_code error;
  fs::create_directories(path->parent_path(), error);

  // The draft's name is unique even among machines that share a home folder.
  std::string draft = path->parent_path() / "draft-XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return false;
  const std::string bytes = fmt::format("{}{}{}{}", key, kAfterKey, text, kEndMark);
  const bool written = write(descriptor, bytes.data(), bytes.size()) == std::ssize(bytes);
  if (close(descriptor) == 0 && written) {
    fs::rename(draft, *path, error);
    if (!error) return true;
  }
  fs::remove(draft, error);
  return false;
}

std::optional<bool> cachedFormat4Support(std::string_view gpu) {
  const std::optional<std::string> answer = readCacheEntry(gpu);
  if (answer == kSupported) return true;
  if (answer == kRejected) return false;
  return std::nullopt;
}

bool storeFormat4Support(std::string_view gpu, bool supported) {
  return writeCacheEntry(gpu, supported ? kSupported : kRejected);
}

}  // namespace hipshot::device
