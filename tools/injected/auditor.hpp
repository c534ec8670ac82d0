// What the command tells the auditor, which gives a program its HIP runtime.

#pragma once

#include <array>

namespace hipshot::tools::loader {

inline constexpr const char* kAuditorLibrary = "libhipshot-auditor.so";

// Names the folder with hipshot's libraries. While it is empty, the program runs on stock.
inline constexpr const char* kLibrariesVariable = "HIPSHOT_LIBRARIES";

// Names the stock that then takes the place of the program's own, unless it is empty too.
inline constexpr const char* kStockVariable = "HIPSHOT_STOCK_IN_USE";

// The major versions of libamdhip64 that the folder may hold, the newest first.
inline constexpr std::array kAbis = {7, 6};

// Starts the entry of GLIBC_TUNABLES that gives the bytes of static thread-local storage that glibc
// keeps free. Of two such entries the later counts.
inline constexpr const char* kThreadLocalRoomTunable = "glibc.rtld.optional_static_tls=";

}  // namespace hipshot::tools::loader
