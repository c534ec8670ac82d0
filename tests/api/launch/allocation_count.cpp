// The program's own malloc takes the place of the C library's in every library.

#include "allocation_count.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>

namespace {

thread_local size_t allocations = 0;

// Counts a call, and passes it on to the definition that `kHook` hides, which may be a sanitizer's.
template <auto kHook>
auto counted(const char* name, auto... arguments) {
  // Without a guard: a sanitizer's start-up comes here before it can serve one.
  static std::atomic<decltype(kHook)> hidden;
  if (hidden == nullptr) hidden = reinterpret_cast<decltype(kHook)>(dlsym(RTLD_NEXT, name));
  ++allocations;
  return hidden.load()(arguments...);
}

}  // namespace

size_t test::heapAllocations() { return allocations; }

extern "C" {
void* malloc(size_t bytes) noexcept { return counted<malloc>("malloc", bytes); }
void* calloc(size_t count, size_t bytes) noexcept {
  return counted<calloc>("calloc", count, bytes);
}
void* realloc(void* memory, size_t bytes) noexcept {
  return counted<realloc>("realloc", memory, bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept {
  return counted<aligned_alloc>("aligned_alloc", alignment, bytes);
}
int posix_memalign(void** memory, size_t alignment, size_t bytes) noexcept {
  return counted<posix_memalign>("posix_memalign", memory, alignment, bytes);
}
}
