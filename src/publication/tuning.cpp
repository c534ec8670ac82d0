#include "publication/tuning.hpp"

#include <fmt/format.h>

#include "base/report.hpp"
#include "device/format_cache.hpp"

namespace hipshot::publication {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFilePrefix = "tuned-";

std::string keyOf(std::string_view gpu) {
  return fmt::format("how hipshot {} publishes on {}", HIPSHOT_VERSION, gpu);
}

// The fingerprint gives away a name that was changed by hand.
std::string textOf(std::string_view gpu, Way way) {
  return fmt::format("{} {}", nameOf(way), device::fingerprintOf(keyOf(gpu).append(nameOf(way))));
}

}  // namespace

std::optional<Way> tunedWay(std::string_view gpu) {
  const std::optional<fs::path> file = tuningFile(gpu);
  if (std::error_code error; !file || !fs::exists(*file, error)) return std::nullopt;
  const std::optional<std::string> text = device::readCacheEntry(keyOf(gpu), kFilePrefix);
  for (const Way way : kWays) {
    if (text == textOf(gpu, way)) return way;
  }
  report(
      fmt::format("ignoring {}, which cannot be read or is not as `hipshot tune` wrote it. Run "
                  "that again or with --forget, or choose with {}",
                  file->string(), kWayVariable));
  return std::nullopt;
}

std::optional<fs::path> tuningFile(std::string_view gpu) {
  return device::cacheFile(keyOf(gpu), kFilePrefix);
}

bool storeTunedWay(std::string_view gpu, Way way) {
  return device::writeCacheEntry(keyOf(gpu), textOf(gpu, way), kFilePrefix);
}

size_t forgetTunedWays() {
  const std::optional<fs::path> folder = device::cacheFolder();
  if (!folder || !fs::exists(*folder)) return 0;
  size_t count = 0;
  for (const fs::path& file : fs::directory_iterator(*folder)) {
    if (file.filename().native().starts_with(kFilePrefix) && fs::remove(file)) ++count;
  }
  return count;
}

}  // namespace hipshot::publication
