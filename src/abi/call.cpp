#include "abi/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/log.hpp"

namespace hipshot::abi {
namespace {

// A correct program prints nothing, yet it may try almost any call and handle the failure: it runs
// out of memory, asks about a stranger's pointer, tries a block size, a capture or each of its code
// objects. So a failure is no mistake unless it is one of the few that no program can mean.
bool isMistake(std::string_view entryPoint, hipError_t code) {
  const auto mentions = [entryPoint](std::initializer_list<std::string_view> words) {
    return std::ranges::any_of(words, [entryPoint](std::string_view word) {
      return entryPoint.find(word) != entryPoint.npos;
    });
  };
  // The compiler's calls have no result that the program could look at.
  if (mentions({"__hipRegister"})) return code != hipErrorNoDevice;
  // These ask a question, or tidy up whatever the state.
  if (mentions({"Get", "Query", "Captur", "Occupancy", "ElapsedTime"})) return false;
  switch (code) {
    case hipErrorContextIsDestroyed:
    case hipErrorIllegalState:
    case hipErrorInvalidDeviceFunction:
    case hipErrorInvalidHandle:
    case hipErrorInvalidImage:
    case hipErrorInvalidMemcpyDirection:
    case hipErrorInvalidPitchValue:
    case hipErrorInvalidSymbol:
    case hipErrorMissingConfiguration:
    case hipErrorNotInitialized:
    case hipErrorUnknown: return true;
    case hipErrorNoBinaryForGpu: return !mentions({"Load"});
    case hipErrorInvalidValue: return mentions({"hipMemcpy", "hipMemset", "hipFree", "Destroy"});
    default: return false;
  }
}

// The compiler gives the whole signature.
std::string_view nameIn(std::string_view signature) {
  signature = signature.substr(0, signature.find('('));
  return signature.substr(signature.find_last_of(" *:") + 1);
}

// Owned. It has no destructor, since static destructors make calls too.
constinit thread_local std::string* causeOfFailure = nullptr;

void logFailure(std::string_view entryPoint, const Error& error) {
  const auto line = [&] { return fmt::format("{}: {}", entryPoint, error.what()); };
  if (logLevel() >= LogLevel::Calls)
    delete std::exchange(causeOfFailure, new std::string(error.what()));
  if (logLevel() == LogLevel::Errors) return logError(line());
  if (logLevel() == LogLevel::Mistakes && isMistake(entryPoint, error.code())) reportOnce(line());
}

}  // namespace

std::string takeCauseOfFailure() {
  const std::unique_ptr<std::string> cause(std::exchange(causeOfFailure, nullptr));
  return cause ? *cause : "";
}

hipError_t failureOf(const char* entryPoint) noexcept {
  hipError_t code = hipErrorOutOfMemory;
  try {
    const Error error = currentError();
    code = error.code();
    logFailure(nameIn(entryPoint), error);
  } catch (...) {
    static constinit std::atomic_flag reported;
    if (!reported.test_and_set()) std::fputs("hipshot: out of host memory\n", stderr);
  }
  return code;
}

}  // namespace hipshot::abi
