// Counts a program's calls twice: in front of the runtime, where it is preloaded, and as a tool in
// the slots of the runtime's tables. It fails the process unless the counts agree for every call.

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "api_tables.hpp"

namespace {

struct Tables : HipDispatchTable, HipCompilerDispatchTable {};

struct Counter {
  uint64_t calls;
  void* next;
};

}  // namespace

// By export. Where two exports share a slot, the tool counts under the first.
[[gnu::visibility("hidden"), gnu::used]] Counter inFront[1024];
[[gnu::visibility("hidden"), gnu::used]] Counter inSlot[1024];

#define COUNTING_JUMP(name, counters, index)                                  \
  asm(".pushsection .text\n.globl " name "\n.type " name ", @function\n" name \
      ":\n"                                                                   \
      "lock incq " counters " + 16 * " index                                  \
      "(%rip)\n"                                                              \
      "jmp *" counters " + 16 * " index " + 8(%rip)\n.popsection");

// NOLINTBEGIN(bugprone-reserved-identifier)
#define EXPORT(index, symbol, slot)                                             \
  COUNTING_JUMP(#symbol, "inFront", #index)                                     \
  COUNTING_JUMP("wrapper" #index, "inSlot", #index)                             \
  extern "C" void wrapper##index();                                             \
  auto slotOf##index(auto& all)->decltype(static_cast<void*>(&all.slot##_fn)) { \
    return static_cast<void*>(&all.slot##_fn);                                  \
  }                                                                             \
  [[maybe_unused]] void* slotOf##index(const volatile Tables&) { return nullptr; }
#include "exports.inc"
#undef EXPORT
// NOLINTEND(bugprone-reserved-identifier)

namespace {

Tables layout;

struct Export {
  int index;
  const char* symbol;
  void* slot;  // in `layout`, or null
  void (*wrapper)();
};

const Export kExports[] = {
#define EXPORT(index, symbol, slot) {index, #symbol, slotOf##index(layout), wrapper##index},
#include "exports.inc"
#undef EXPORT
};

template <class Table>
void wrap(void* table) {
  if (static_cast<Table*>(table)->size != sizeof(Table)) std::abort();
  const auto* model = reinterpret_cast<const char*>(static_cast<Table*>(&layout));
  std::map<void*, bool> isWrapped;
  for (const Export& call : kExports) {
    const auto* place = static_cast<const char*>(call.slot);
    if (place < model || place >= model + sizeof(Table) ||
        std::exchange(isWrapped[call.slot], true))
      continue;
    auto** slot = reinterpret_cast<void**>(static_cast<char*>(table) + (place - model));
    inSlot[call.index].next = std::exchange(*slot, reinterpret_cast<void*>(call.wrapper));
  }
}

struct Comparison {
  Comparison() {
    for (const Export& call : kExports) inFront[call.index].next = dlsym(RTLD_NEXT, call.symbol);
  }

  ~Comparison() {
    struct Counts {
      const char* name;
      uint64_t made = 0;
      uint64_t seen = 0;
    };
    std::map<void*, Counts> bySlot;
    uint64_t calls = 0;
    for (const Export& call : kExports) {
      if (call.slot == nullptr) continue;
      Counts& counts = bySlot.emplace(call.slot, Counts{call.symbol}).first->second;
      counts.made += inFront[call.index].calls;
      counts.seen += inSlot[call.index].calls;
      calls += inFront[call.index].calls;
    }
    bool agree = true;
    for (const auto& [slot, counts] : bySlot) {
      if (counts.made == counts.seen) continue;
      agree = false;
      std::fprintf(stderr, "%s was called %lu times, and the tool saw %lu\n", counts.name,
                   counts.made, counts.seen);
    }
    if (!agree) _exit(EXIT_FAILURE);
    if (calls != 0) std::fprintf(stderr, "the tool saw each of %lu calls once\n", calls);
  }
} comparison;

}  // namespace

void* rocprofiler_configure(uint32_t, const char*, uint32_t, void*) { return nullptr; }

int rocprofiler_set_api_table(const char* name, uint64_t, uint64_t, void** tables, uint64_t) {
  if (std::strcmp(name, "hip") == 0) wrap<HipDispatchTable>(tables[0]);
  if (std::strcmp(name, "hip_compiler") == 0) wrap<HipCompilerDispatchTable>(tables[0]);
  return 0;
}
