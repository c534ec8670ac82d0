// Gives every export a weak stub that refuses the call, so that a preloaded process never falls
// through to stock. A definition in any other file replaces its stub.

#include "abi/exports.hpp"

#include <atomic>
#include <cstdio>
#include <unordered_map>

#include "abi/call.hpp"
#include "base/log.hpp"

#if HIP_VERSION_MAJOR >= 7
#define EXPORT_6(...)
#define EXPORT_7 EXPORT
#else
#define EXPORT_6 EXPORT
#define EXPORT_7(...)
#endif

namespace hipshot::abi {
namespace {

constexpr hipError_t kStatus = hipErrorNotSupported;
// HIPRTC_ERROR_INTERNAL_ERROR; hiprtc has no "not supported".
[[maybe_unused]] constexpr int kRtcStatus = 11;
constexpr const char* kText = "not supported";
constexpr void* kNothing = nullptr;

[[gnu::cold, gnu::noinline]] void refuse(const char* name, std::atomic_flag& reported) noexcept {
  std::ignore = thisThread.record(hipErrorNotSupported);
  if (reported.test_and_set() && !logs(LogLevel::Errors)) return;
  char message[256];
  std::snprintf(message, sizeof message, "%s is not supported", name);
  report(message);
}

}  // namespace

// A stub ignores its arguments, so it needs the symbol's name but not its prototype.
// NOLINTBEGIN(bugprone-reserved-identifier)
#define EXPORT(version, symbol, failure)                                       \
  [[gnu::weak]] std::decay_t<decltype(failure)> entry_##symbol() asm(#symbol); \
  std::decay_t<decltype(failure)> entry_##symbol() {                           \
    static constinit std::atomic_flag reported;                                \
    refuse(#symbol, reported);                                                 \
    return failure;                                                            \
  }
#include "abi/exports.def"
#undef EXPORT
// NOLINTEND(bugprone-reserved-identifier)

void* findExport(std::string_view name) {
  using Exports = std::unordered_map<std::string_view, void*>;
  static const Exports& exports = *new Exports{
#define EXPORT(version, symbol, failure) {#symbol, reinterpret_cast<void*>(&entry_##symbol)},
#include "abi/exports.def"
#undef EXPORT
  };
  const auto found = exports.find(name);
  return found != exports.end() ? found->second : nullptr;
}

}  // namespace hipshot::abi
