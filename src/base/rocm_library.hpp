// The parts of ROCm that few programs need, and that are loaded on demand.

#pragma once

#include <initializer_list>
#include <string>

namespace hipshot {

// A handle for dlsym to the program's own copy of a library, such as "libamd_comgr.so", in one of
// the `versions` of its soname. That is the one which is already loaded, or else the one beside the
// ROCr in use, or else the one that the dynamic loader finds. Null if there is none; see dlerror.
void* openRocmLibrary(const std::string& name, std::initializer_list<int> versions);

}  // namespace hipshot
