#include "abi/compiler.hpp"

#include <dlfcn.h>

#include "base/hip.hpp"
#include "base/log.hpp"
#include "base/rocm_library.hpp"

namespace hipshot::abi {

void* findInCompiler(const char* entryPoint) {
  static void* const library = [] {
    void* opened = openRocmLibrary("libhiprtc.so", {HIP_VERSION_MAJOR});
    if (opened == nullptr) report(dlerror());
    return opened;
  }();
  return library != nullptr ? dlsym(library, entryPoint) : nullptr;
}

}  // namespace hipshot::abi
