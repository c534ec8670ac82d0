// A lookup in the runtime's own handle passes a preload by, and that is how ctypes and Triton come
// by their functions. So the timer stands in front of dlsym too.

#include "call_lookup.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstring>

#include "call_timer.hpp"

namespace hipshot::tools::ab {
namespace {

using Lookup = void*(void*, const char*);

// It can be needed before this library's constructors have run, as by a sanitizer.
Lookup* systemLookup() {
  static constinit std::atomic<void*> lookup = nullptr;
  if (lookup == nullptr) lookup = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  return reinterpret_cast<Lookup*>(lookup.load());
}

void* wrapperOf(const char* symbol, void* function) {
  if (function == nullptr || std::strstr(symbol, "hip") == nullptr) return function;
  for (size_t index = 1; index < kTimedCalls.size(); ++index) {
    if (std::strcmp(symbol, kTimedCalls[index]) != 0) continue;
    const bool isTheRuntimes = findInRuntime(index) == function;
    dlerror();  // The program's own lookup has succeeded, and must not leave an error of ours.
    return isTheRuntimes ? wrapperAt(index) : function;
  }
  return function;
}

void* lookUpInHandle(void* handle, const char* symbol) {
  return wrapperOf(symbol, systemLookup()(handle, symbol));
}

// The answer for a pseudo-handle depends on who asks, and already takes preloads into account.
[[gnu::used]] Lookup* chooseLookup(void* handle) asm("hipshotChooseLookup");
Lookup* chooseLookup(void* handle) {
  return handle == RTLD_NEXT || handle == RTLD_DEFAULT ? systemLookup() : lookUpInHandle;
}

}  // namespace

// A runtime that Python has opened is not among the libraries that RTLD_NEXT searches.
void* findInRuntime(size_t index) {
  if (void* next = systemLookup()(RTLD_NEXT, kTimedCalls[index])) return next;
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* found) {
        if (std::strstr(object->dlpi_name, "/libamdhip64") == nullptr) return 0;
        *static_cast<const char**>(found) = object->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  void* runtime = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return runtime != nullptr ? systemLookup()(runtime, kTimedCalls[index]) : nullptr;
}

void* wrapperOf(void* function) {
  Dl_info place{};
  const bool isNamed = dladdr(function, &place) != 0 && place.dli_sname != nullptr;
  return isNamed ? wrapperOf(place.dli_sname, function) : function;
}

}  // namespace hipshot::tools::ab

// glibc tells who asks by the return address, so this must end in a jump, which C++ cannot promise.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, @function
dlsym:
  endbr64
  push %rdi
  push %rsi
  push %rsi  # for the stack's alignment
  call hipshotChooseLookup
  pop %rsi
  pop %rsi
  pop %rdi
  jmp *%rax
  .size dlsym, . - dlsym
  .popsection
)");
