#include "abi/call.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "base/log.hpp"
#include "device/fault.hpp"

namespace hipshot::abi {
namespace {

// Correct programs make these calls to learn whether they fail that way.
constexpr std::pair<std::string_view, hipError_t> kProbes[] = {
    {"hipCtxEnablePeerAccess", hipErrorPeerAccessAlreadyEnabled},
    {"hipDeviceDisablePeerAccess", hipErrorPeerAccessNotEnabled},
    {"hipDeviceEnablePeerAccess", hipErrorPeerAccessAlreadyEnabled},
    {"hipDeviceGetAttribute", hipErrorInvalidValue},
    {"hipDrvPointerGetAttributes", hipErrorInvalidValue},
    {"hipGetDeviceCount", hipErrorNoDevice},
    {"hipGraphExecUpdate", hipErrorGraphExecUpdateFailure},
    {"hipHostGetDevicePointer", hipErrorInvalidValue},
    {"hipHostGetFlags", hipErrorInvalidValue},
    {"hipHostRegister", hipErrorHostMemoryAlreadyRegistered},
    {"hipInit", hipErrorNoDevice},
    {"hipMemGetAddressRange", hipErrorNotFound},
    {"hipMemPtrGetInfo", hipErrorInvalidValue},
    {"hipMemRetainAllocationHandle", hipErrorInvalidValue},
    {"hipPointerGetAttribute", hipErrorInvalidValue},
    {"hipPointerGetAttributes", hipErrorInvalidValue},
};

// A GPU's fault was reported when it happened, and every later wait repeats it.
bool isNews(std::string_view entryPoint, const Error& error) {
  const Error* fault = device::firstFault();
  if (fault != nullptr && std::string_view(fault->what()) == error.what()) return false;
  return std::ranges::count(kProbes, std::pair(entryPoint, error.code())) == 0;
}

// The compiler gives the whole signature.
std::string_view nameIn(std::string_view signature) {
  signature = signature.substr(0, signature.find('('));
  return signature.substr(signature.find_last_of(" *:") + 1);
}

void logFailure(std::string_view entryPoint, const Error& error) {
  const auto line = [&] { return fmt::format("{}: {}", entryPoint, error.what()); };
  if (logLevel() >= LogLevel::Calls) {
    return trace(
        fmt::format("{} -> {}: {}", entryPoint, hipGetErrorName(error.code()), error.what()));
  }
  if (logLevel() == LogLevel::Errors) return report(line());
  if (logLevel() == LogLevel::Mistakes && isNews(entryPoint, error)) reportOnce(line());
}

}  // namespace

void traceCall(const char* entryPoint, hipError_t result) {
  if (result == hipSuccess) return trace(nameIn(entryPoint));
  trace(fmt::format("{} -> {}", nameIn(entryPoint), hipGetErrorName(result)));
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
