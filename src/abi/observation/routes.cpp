#include "abi/observation/routes.hpp"

#include <array>
#include <mutex>

#include "abi/observation/observed_call.hpp"
#include "abi/observation/tables.hpp"
#include "base/log.hpp"
#include "trace/file.hpp"

namespace hipshot::abi {
namespace {

const EntryPoint& entryAt(size_t index);
void prepare(const EntryPoint& entry) noexcept;

// Where a call goes if nobody observes it.
const void* directEntryOf(const EntryPoint& entry) {
  return entry.slot != nullptr ? entry.slot : static_cast<const void*>(&entry.body);
}

// A stub is called with arguments that it does not declare.
template <class Result, class... Parameters>
__attribute__((no_sanitize("undefined"))) Result observe(const EntryPoint& entry, bool isTyped,
                                                         Parameters... arguments) {
  prepare(entry);
  const std::array<Argument, sizeof...(Parameters)> described = {Argument(arguments)...};
  ObservedCall call(entry,
                    isTyped ? std::optional(std::span<const Argument>(described)) : std::nullopt);
  const auto next = *static_cast<Result (*const*)(Parameters...)>(directEntryOf(entry));
  if constexpr (std::is_same_v<Result, hipError_t>) {
    return call.result = next(arguments...);
  } else {
    return next(arguments...);
  }
}

// The type of the calls that have no slot, and so no known type. None has more arguments, or any
// that the calling convention passes in another way.
using Word = uintptr_t;
using Untyped = hipError_t (*)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                               Word);

template <size_t kIndex, class Pointer>
constexpr Pointer kObservedEntry = nullptr;

template <size_t kIndex, class Result, class... Parameters>
constexpr Result (*kObservedEntry<kIndex, Result (*)(Parameters...)>)(Parameters...) =
    [](Parameters... arguments) {
      constexpr bool kIsTyped = !std::is_same_v<Result (*)(Parameters...), Untyped>;
      return observe<Result, Parameters...>(entryAt(kIndex), kIsTyped, arguments...);
    };

template <size_t kIndex, class Pointer>
constexpr const void* observedEntryOf(Pointer* /*slot*/, std::string_view /*returns*/) {
  return static_cast<const void*>(&kObservedEntry<kIndex, Pointer>);
}

template <size_t kIndex>
constexpr const void* observedEntryOf(std::nullptr_t, std::string_view returns) {
  return returns == "status" ? static_cast<const void*>(&kObservedEntry<kIndex, Untyped>) : nullptr;
}

}  // namespace

// The address of an export's slot is slotOf_SYMBOL(tables), which is null if the headers have none.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define EXPORT(index, symbol, returns, slot)                                                     \
  void body_##symbol() asm(HIPSHOT_BODY_PREFIX #symbol);                                         \
  constexpr auto slotOf_##symbol(auto& all)->decltype(&all.slot##_fn) { return &all.slot##_fn; } \
  constexpr std::nullptr_t slotOf_##symbol(const volatile Tables&) { return nullptr; }
#include "exports.inc"
#undef EXPORT
// NOLINTEND(bugprone-reserved-identifier)

namespace {

// Both arrays are complete before any constructor has run, since other libraries' may call first.
constinit EntryPoint entries[] = {
#define EXPORT(index, symbol, returns, slot)      \
  {#slot, body_##symbol, slotOf_##symbol(tables), \
   observedEntryOf<index>(slotOf_##symbol(tables), #returns)},
#include "exports.inc"
#undef EXPORT
};

}  // namespace

// Each is the address of the pointer that its export jumps through.
[[gnu::visibility("hidden"),
  gnu::used]] constinit std::atomic<const void*> routes[] asm("hipshotRoutes") = {
#define EXPORT(index, symbol, returns, slot)                      \
  observedEntryOf<index>(slotOf_##symbol(tables), #returns)       \
      ? observedEntryOf<index>(slotOf_##symbol(tables), #returns) \
      : &entries[index - 1].body,
#include "exports.inc"
#undef EXPORT
};

// In assembly, so that an export keeps its arguments whatever they are, with or without
// optimisation.
#define EXPORT(index, symbol, returns, slot)   \
  asm(".pushsection .text\n"                   \
      ".p2align 4\n"                           \
      ".globl " #symbol                        \
      "\n"                                     \
      ".type " #symbol ", @function\n" #symbol \
      ":\n"                                    \
      ".cfi_startproc\n"                       \
      "endbr64\n"                              \
      "movq hipshotRoutes + 8 * (" #index      \
      " - 1)(%rip), %r11\n"                    \
      "jmp *(%r11)\n"                          \
      ".cfi_endproc\n"                         \
      ".size " #symbol ", . - " #symbol        \
      "\n"                                     \
      ".popsection");
#include "exports.inc"
#undef EXPORT

namespace {

const EntryPoint& entryAt(size_t index) { return entries[index - 1]; }

void prepare(const EntryPoint& entry) noexcept {
  if (isRegistered(entry)) [[likely]] {
    return;
  }
  registerTableOf(entry, entries);
  updateRoutes();
}

}  // namespace

void updateRoutes() noexcept {
  static constinit std::mutex mutex;
  const std::scoped_lock lock(mutex);
  setObserver(Observer::TraceFile, trace::file::isRequested());
  const bool areCallsObserved = logs(LogLevel::Calls) || isObservedBy(Observer::TraceFile) ||
                                isObservedBy(Observer::Roctracer);
  for (size_t i = 0; i < std::size(entries); ++i) {
    const EntryPoint& entry = entries[i];
    const bool isObserved =
        entry.observedEntry != nullptr && (areCallsObserved || !isRegistered(entry));
    routes[i].store(isObserved ? entry.observedEntry : directEntryOf(entry),
                    std::memory_order_release);
  }
}

}  // namespace hipshot::abi
