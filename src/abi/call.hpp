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

// With HIPSHOT_LOG=calls, the cause of this thread's latest failure is kept for its line.
std::string takeCauseOfFailure();

// Runs the body of an entry point, which returns nothing or a code that is no failure, such as
// hipErrorNotReady. Without a GPU the answer is hipErrorNoDevice, whatever the arguments.
template <class Body>
hipError_t call(Body&& body,
                std::source_location where = std::source_location::current()) noexcept {
  hipError_t result = hipSuccess;
  try {
    device::all();
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
    } else {
      result = body();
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
