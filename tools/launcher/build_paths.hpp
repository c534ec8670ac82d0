// The files of the machine that the command was built on. A package's command knows none, and has
// empty paths here.

#pragma once

namespace hipshot::tools {

extern const char* const kStockOfBuild;

// A libstdc++ to preload, if the build's ROCm needs a newer one than the system's.
extern const char* const kCxxLibraryOfBuild;

}  // namespace hipshot::tools
