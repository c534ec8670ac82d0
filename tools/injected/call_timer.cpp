// Every child process inherits this library, so it uses libc alone.

#include "call_timer.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace hipshot::tools::ab {
namespace {

// One signature that carries the arguments of any timed call, by the x86-64 convention: the
// registers that HIP's calls use, and more of the stack than any does (64 bytes).
using Word = uint64_t;
struct StackArguments {
  std::array<Word, 12> words;
};
using AnyCall = int(Word, Word, Word, Word, Word, Word, double, double, StackArguments);

constinit std::array<std::atomic<AnyCall*>, kTimedCalls.size()> callees{};
constinit std::atomic_flag hasStarted;
constinit Tallies* tallies = nullptr;
// Stock calls its own exports.
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned depth = 0;

// A program can find a wrapper for a call that an older runtime lacks.
int notSupported(Word, Word, Word, Word, Word, Word, double, double, StackArguments) { return 801; }

void mapTallies() {
  const char* path = std::getenv(kTalliesVariable);
  const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return;
  void* memory =
      mmap(nullptr, sizeof(Tallies), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
  if (memory != MAP_FAILED) tallies = static_cast<Tallies*>(memory);
  close(file);
}

// A runtime that Python has opened is not among the libraries that RTLD_NEXT searches.
void* findInRuntime(const char* symbol) {
  if (void* next = dlsym(RTLD_NEXT, symbol)) return next;
  const char* path = nullptr;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* found) {
        if (std::strstr(object->dlpi_name, "/libamdhip64") == nullptr) return 0;
        *static_cast<const char**>(found) = object->dlpi_name;
        return 1;
      },
      static_cast<void*>(&path));
  void* runtime = path != nullptr ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
  return runtime != nullptr ? dlsym(runtime, symbol) : nullptr;
}

[[gnu::cold]] AnyCall* findCallee(size_t index) {
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, mapTallies);
  auto* found = reinterpret_cast<AnyCall*>(findInRuntime(kTimedCalls[index]));
  return callees[index] = found != nullptr ? found : notSupported;
}

uint64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec;
}

class Stopwatch {
 public:
  [[gnu::noinline]] explicit Stopwatch(size_t index) : callee(callees[index]), index_(index) {
    if (callee == nullptr) callee = findCallee(index);
    if (!hasStarted.test() && !hasStarted.test_and_set()) index_ = 0;
    if (depth++ == 0) start_ = now();
  }

  [[gnu::noinline]] ~Stopwatch() {
    if (--depth != 0 || tallies == nullptr) return;
    const uint64_t elapsed = now() - start_;
    Tally& tally = (*tallies)[index_];
    std::atomic_ref(tally.calls).fetch_add(1, std::memory_order_relaxed);
    std::atomic_ref(tally.nanoseconds).fetch_add(elapsed, std::memory_order_relaxed);
  }

  AnyCall* callee;

 private:
  size_t index_;
  uint64_t start_ = 0;
};

}  // namespace
}  // namespace hipshot::tools::ab

// These have C linkage, so they are exported in spite of the types that they use.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define TIMED(index, symbol)                                                                    \
  extern "C" int symbol(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, \
                        double x, double y, hipshot::tools::ab::StackArguments rest) {          \
    return hipshot::tools::ab::Stopwatch(index).callee(a, b, c, d, e, f, x, y, rest);           \
  }
#include "timed_calls.def"
// NOLINTEND(bugprone-reserved-identifier)
