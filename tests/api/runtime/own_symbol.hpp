#pragma once

#include <dlfcn.h>
#include <hip/hip_version.h>

#include <string>

namespace test {

// The runtime's own, also where a preloaded library has one of that name.
inline void* ownSymbol(const char* name) {
  const std::string runtime = "libamdhip64.so." + std::to_string(HIP_VERSION_MAJOR);
  return dlsym(dlopen(runtime.c_str(), RTLD_NOLOAD | RTLD_LAZY), name);
}

}  // namespace test
