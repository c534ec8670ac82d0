// Remembers which GPUs take ext dispatch format 4. The firmware test for it is unpublished and a
// rejected packet stops its queue, so the `hipshot` command finds out in a child process and writes
// the answer here; the library only reads it.
//
// The cache is a folder of small files, $XDG_CACHE_HOME/hipshot/format4 or
// ~/.cache/hipshot/format4. Any number of threads and processes may use it at once.

#pragma once

#include <fmt/format.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace hipshot::device {

// Sixteen digits that are the same in every build.
std::string fingerprintOf(std::string_view text);

// Nothing if the environment names no folder. A `prefix` starts the file's name, and so sets other
// kinds of entries apart.
std::optional<std::filesystem::path> cacheFolder();
std::optional<std::filesystem::path> cacheFile(std::string_view key, std::string_view prefix = {});

// The text last stored under `key`; nothing if it is missing, unreadable or cut short.
std::optional<std::string> readCacheEntry(std::string_view key, std::string_view prefix = {});

// Replaces the entry atomically. Returns false if the cache cannot be written.
bool writeCacheEntry(std::string_view key, std::string_view text, std::string_view prefix = {});

// `gpu` comes from gpuIdentity(). Nothing means "unknown".
std::optional<bool> cachedFormat4Support(std::string_view gpu);
bool storeFormat4Support(std::string_view gpu, bool supported);

// What an answer holds for: ISA, product and firmware. Nothing if ROCr does not tell.
// Everything that calls ROCr is inline, so that the command starts without loading it.
inline std::optional<std::string> gpuIdentity(hsa_agent_t gpu) {
  const auto query = [gpu](int attribute, void* value) {
    return hsa_agent_get_info(gpu, static_cast<hsa_agent_info_t>(attribute), value) ==
           HSA_STATUS_SUCCESS;
  };
  constexpr size_t kNameBytes = 64;  // ROCr need not end a name of this length with a null
  char isa[kNameBytes + 1] = {};
  char product[kNameBytes + 1] = {};
  std::uint32_t firmware = 0;
  if (!query(HSA_AGENT_INFO_NAME, isa) || !query(HSA_AMD_AGENT_INFO_PRODUCT_NAME, product) ||
      !query(HSA_AMD_AGENT_INFO_UCODE_VERSION, &firmware)) {
    return std::nullopt;
  }
  return fmt::format("{} {} firmware {}", isa, product, firmware);
}

inline std::optional<bool> cachedFormat4Support(hsa_agent_t gpu) {
  const std::optional<std::string> identity = gpuIdentity(gpu);
  return identity ? cachedFormat4Support(*identity) : std::nullopt;
}

}  // namespace hipshot::device
