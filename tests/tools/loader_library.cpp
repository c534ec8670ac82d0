// Built under several names: as a copy of the runtime that a program carries, and as libraries with
// as much static thread-local storage as jemalloc and as a sanitizer.

#include <array>

[[gnu::tls_model("initial-exec")]] thread_local std::array<int, THREAD_WORDS> threadState;

extern "C" int hipInit(unsigned flags) { return threadState.at(flags); }
