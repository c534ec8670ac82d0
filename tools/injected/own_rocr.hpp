// Finds the program's own ROCr: the one that its copy of stock would have loaded. The library looks
// for comgr and hiprtc beside that.

#pragma once

#include "library_names.hpp"

namespace hipshot::tools::loader {

inline constexpr const char* kRocrStem = "libhsa-runtime64";

// `name` is the soname that hipshot asks for, `stock` the file that hipshot has replaced, and
// `libraryPath` the LD_LIBRARY_PATH that the process started with. The answer is empty if
// only the system's folders could hold it.
Path findOwnRocr(const char* name, const char* stock, const char* libraryPath);

}  // namespace hipshot::tools::loader
