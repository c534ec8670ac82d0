// Checked calls and owners for the public HIP API.

#pragma once

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
// HIP defines this as nothing for host compilers, which breaks the standard library's attributes.
#undef __noinline__

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "emulator/counters.h"

// Throws std::runtime_error, with the names of the error and the function.
#define HIP_CALL(function, ...) ::hipshot::perf::check(function(__VA_ARGS__), #function)

namespace hipshot::perf {

inline void check(hipError_t error, const char* function) {
  if (error != hipSuccess) [[unlikely]] {
    throw std::runtime_error(std::string(hipGetErrorName(error)) + " from " + function);
  }
}

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* handle) const { static_cast<void>(kDestroy(handle)); }
};

template <class Handle, auto kDestroy>
using Owner = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<kDestroy>>;

using Graph = Owner<hipGraph_t, hipGraphDestroy>;
using Exec = Owner<hipGraphExec_t, hipGraphExecDestroy>;
using Stream = Owner<hipStream_t, hipStreamDestroy>;
using Event = Owner<hipEvent_t, hipEventDestroy>;
using DeviceMemory = Owner<char*, hipFree>;

inline Stream makeStream() {
  hipStream_t stream = nullptr;
  HIP_CALL(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
  return Stream(stream);
}

inline Event makeEvent(unsigned flags) {
  hipEvent_t event = nullptr;
  HIP_CALL(hipEventCreateWithFlags, &event, flags);
  return Event(event);
}

inline Exec instantiate(const Graph& graph) {
  hipGraphExec_t exec = nullptr;
  HIP_CALL(hipGraphInstantiate, &exec, graph.get(), nullptr, nullptr, 0);
  return Exec(exec);
}

inline void launch(const Exec& exec, const Stream& stream) {
  HIP_CALL(hipGraphLaunch, exec.get(), stream.get());
}

inline void finish(const Stream& stream) { HIP_CALL(hipStreamSynchronize, stream.get()); }

// Must precede the destruction of a launched exec: stock can corrupt its heap if only the launch
// stream was waited for.
inline void finishAll() { check(hipDeviceSynchronize(), "hipDeviceSynchronize"); }

// Nothing on a real GPU.
inline std::optional<HipshotEmulatorCounters> emulatorCounters() {
  const auto read = reinterpret_cast<decltype(&hipshotEmulatorCounters)>(
      dlsym(RTLD_DEFAULT, "hipshotEmulatorCounters"));
  if (!read) return std::nullopt;
  HipshotEmulatorCounters counters{};
  read(&counters);
  return counters;
}

}  // namespace hipshot::perf
