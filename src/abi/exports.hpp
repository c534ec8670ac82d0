#pragma once

#include <cstdint>
#include <string_view>

namespace hipshot::abi {

// The flag with which ROCm 7's lookups prefer a call's form for per-thread default streams.
inline constexpr uint64_t kPerThreadLookup = 2;

// This library's export of that name, or null.
void* findExport(std::string_view name);

}  // namespace hipshot::abi
