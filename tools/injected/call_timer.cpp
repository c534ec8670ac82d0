// Every child process inherits this library, so it uses libc alone.

#include "call_timer.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "base/rank.hpp"
#include "call_lookup.hpp"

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
// Stock calls its own exports.
[[gnu::tls_model("initial-exec")]] constinit thread_local unsigned depth = 0;

// A child of fork starts with a new one.
struct Account {
  pthread_once_t opening = PTHREAD_ONCE_INIT;
  bool hasStarted = false;
  Ledger* ledger = nullptr;
  Tallies* tallies = nullptr;  // null if they cannot be kept
};
constinit Account account;

// A program can find a wrapper for a call that an older runtime lacks.
int notSupported(Word, Word, Word, Word, Word, Word, double, double, StackArguments) { return 801; }

template <class Part>
Part* map(int file, off_t offset) {
  void* memory = mmap(nullptr, sizeof(Part), PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
  return memory != MAP_FAILED ? static_cast<Part*>(memory) : nullptr;
}

void openAccount() {
  const char* path = std::getenv(kTalliesVariable);
  const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return;
  account.ledger = map<Ledger>(file, 0);
  if (account.ledger != nullptr) {
    const uint64_t place = std::atomic_ref(account.ledger->processes)++;
    const auto end = static_cast<off_t>(sizeof(Ledger) + (place + 1) * sizeof(Tallies));
    // Unlike ftruncate, a write cannot cut off what another process has added meanwhile.
    if (pwrite(file, "", 1, end - 1) == 1) {
      account.tallies = map<Tallies>(file, end - off_t{sizeof(Tallies)});
    }
  }
  close(file);
  if (account.tallies == nullptr) return;
  account.tallies->process = getpid();
  account.tallies->rank = rankOfThisProcess().value_or(-1);
}

[[gnu::constructor]] void watchForks() {
  pthread_atfork(nullptr, nullptr, [] { account = {}; });
}

[[gnu::cold]] AnyCall* findCallee(size_t index) {
  auto* found = reinterpret_cast<AnyCall*>(findInRuntime(index));
  return callees[index] = found != nullptr ? found : notSupported;
}

class Stopwatch {
 public:
  [[gnu::noinline]] explicit Stopwatch(size_t index) : callee(callees[index]), index_(index) {
    if (callee == nullptr) callee = findCallee(index);
    pthread_once(&account.opening, openAccount);
    const std::atomic_ref hasStarted(account.hasStarted);
    if (!hasStarted && !hasStarted.exchange(true)) index_ = 0;
    if (depth++ == 0) start_ = nanosecondsNow();
  }

  [[gnu::noinline]] ~Stopwatch() {
    if (--depth != 0 || account.tallies == nullptr) return;
    const uint64_t end = nanosecondsNow();
    if (start_ < std::atomic_ref(account.ledger->from) ||
        end > std::atomic_ref(account.ledger->until)) {
      return;
    }
    const auto add = [](uint64_t& sum, uint64_t more) {
      std::atomic_ref(sum).fetch_add(more, std::memory_order_relaxed);
    };
    add(account.tallies->histograms[index_].calls[Histogram::bucketOf(end - start_)], 1);
    add(account.tallies->totals[index_].nanoseconds, end - start_);
    add(account.tallies->totals[index_].calls, 1);
  }

  AnyCall* callee;

 private:
  size_t index_;
  uint64_t start_ = 0;
};

// Each of these stores a function's address through its second argument.
consteval bool findsFunctions(std::string_view symbol) {
  return symbol.starts_with("hipGetProcAddress") || symbol.starts_with("hipGetDriverEntryPoint");
}

void swapForWrapper(Word result) {
  if (auto* function = reinterpret_cast<void**>(result)) *function = wrapperOf(*function);
}

}  // namespace
}  // namespace hipshot::tools::ab

// These have C linkage, so they are exported in spite of the types that they use.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define TIMED(index, symbol)                                                                    \
  extern "C" int symbol(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, \
                        double x, double y, hipshot::tools::ab::StackArguments rest) {          \
    namespace ab = hipshot::tools::ab;                                                          \
    const int status = ab::Stopwatch(index).callee(a, b, c, d, e, f, x, y, rest);               \
    if (ab::findsFunctions(#symbol) && status == 0) ab::swapForWrapper(b);                      \
    return status;                                                                              \
  }
#include "timed_calls.def"
#undef TIMED
// NOLINTEND(bugprone-reserved-identifier)

// The library is linked so that these are its own wrappers, whatever the user has preloaded.
void* hipshot::tools::ab::wrapperAt(size_t index) {
  static constexpr std::array<AnyCall*, kTimedCalls.size()> kWrappers = {
      nullptr,
#define TIMED(index, symbol) ::symbol,
#include "timed_calls.def"
  };
  return reinterpret_cast<void*>(kWrappers[index]);
}
