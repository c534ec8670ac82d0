// What every entry point shares. One validates its arguments, converts them and delegates:
//
//   hipError_t hipStreamSynchronize(hipStream_t stream) {
//     return call([&] { streamOf(stream).synchronize(); });
//   }

#pragma once

#include <source_location>
#include <type_traits>

#include "abi/release.hpp"
#include "base/error.hpp"
#include "base/log.hpp"
#include "device/device.hpp"

namespace hipshot::abi {

struct ThreadState {
  int device = 0;
  hipError_t lastError = hipSuccess;
  hipError_t lastResult = hipSuccess;  // ROCm 7 alone tells the two apart

  hipError_t record(hipError_t result) {
    if (release::replacesLastError(result)) lastError = result;
    if (release::kIs7) lastResult = result;
    return result;
  }
};
inline constinit thread_local ThreadState thisThread;

// The code of the exception being handled, whose cause is logged.
hipError_t failureOf(const char* entryPoint) noexcept;

// Logs that a call begins or, with a `result`, that it ends with that.
[[gnu::cold]] void traceCall(const char* entryPoint, hipError_t result = hipSuccess);

// Runs the body of an entry point, which returns nothing or a code that is no failure, such as
// hipErrorNotReady. Without a GPU the answer is hipErrorNoDevice, whatever the arguments.
template <class Body>
hipError_t call(Body&& body,
                std::source_location where = std::source_location::current()) noexcept {
  hipError_t result = hipSuccess;
  try {
    if (logs(LogLevel::Calls)) traceCall(where.function_name());
    device::all();
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
    } else {
      result = body();
      if (result != hipSuccess && logs(LogLevel::Calls)) traceCall(where.function_name(), result);
    }
  } catch (...) {
    result = failureOf(where.function_name());
  }
  return thisThread.record(result);
}

inline device::Device& currentDevice() { return *device::all()[thisThread.device]; }

// An argument that points to an input or to room for a result.
template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr, "a required pointer is null");
  return *pointer;
}

}  // namespace hipshot::abi
