// Gives every export a weak stub for a body, which refuses the call, so that a preloaded process
// never falls through to stock. A definition in any other file replaces its stub.

#include "abi/exports.hpp"

#include <unordered_map>

#include "abi/call.hpp"

namespace hipshot::abi {
namespace {

// A stub's answer, for each word in the third column of exports.def.
namespace refusal {
constexpr hipError_t status = hipErrorNotSupported;
[[maybe_unused]] constexpr int rtc = 11;  // HIPRTC_ERROR_INTERNAL_ERROR, for want of a better one
constexpr const char* text = "not supported";
constexpr void* nothing = nullptr;
constexpr hipChannelFormatDesc channels = {};
constexpr int ordinal = -1;
}  // namespace refusal

[[gnu::cold, gnu::noinline]] void refuse(const char* name) noexcept {
  try {
    fail(hipErrorNotSupported, "the call is not supported");
  } catch (...) {
    std::ignore = thisThread.record(failureOf(name));
  }
}

}  // namespace

// A stub ignores its arguments, so it needs the symbol's name but not its prototype.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define EXPORT(index, symbol, returns, slot)                                       \
  extern "C" std::decay_t<decltype(refusal::returns)> hipshotStub_##symbol() {     \
    refuse(#symbol);                                                               \
    return refusal::returns;                                                       \
  }                                                                                \
  [[gnu::weak, gnu::alias("hipshotStub_" #symbol)]] decltype(hipshotStub_##symbol) \
      body_##symbol asm(HIPSHOT_BODY_PREFIX #symbol);                              \
  void export_##symbol() asm(#symbol);
#include "exports.inc"
#undef EXPORT
// NOLINTEND(bugprone-reserved-identifier)

void* findExport(std::string_view name) {
  using Exports = std::unordered_map<std::string_view, void*>;
  static const Exports& exports = *new Exports{
#define EXPORT(index, symbol, returns, slot) {#symbol, reinterpret_cast<void*>(&export_##symbol)},
#include "exports.inc"
#undef EXPORT
  };
  const auto found = exports.find(name);
  return found != exports.end() ? found->second : nullptr;
}

}  // namespace hipshot::abi
