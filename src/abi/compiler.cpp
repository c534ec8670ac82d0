#include "abi/compiler.hpp"

#include <dlfcn.h>

#include "abi/release.hpp"
#include "base/log.hpp"

namespace hipshot::abi {

void* findInCompiler(const char* entryPoint) {
  static void* const library = [] {
    void* opened = dlopen(release::kCompilerLibrary, RTLD_LAZY | RTLD_LOCAL);
    if (opened == nullptr) report(dlerror());
    return opened;
  }();
  return library != nullptr ? dlsym(library, entryPoint) : nullptr;
}

}  // namespace hipshot::abi
