// Owners for the public HIP API.

#pragma once

#include <dlfcn.h>

#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "emulator/counters.h"
#include "tools/hip_calls.hpp"

namespace hipshot::perf {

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

inline Stream makeStream(unsigned flags = hipStreamNonBlocking) {
  hipStream_t stream = nullptr;
  HIP_CALL(hipStreamCreateWithFlags, &stream, flags);
  return Stream(stream);
}

inline Event makeEvent(unsigned flags) {
  hipEvent_t event = nullptr;
  HIP_CALL(hipEventCreateWithFlags, &event, flags);
  return Event(event);
}

inline Graph endCapture(const Stream& stream) {
  hipGraph_t graph = nullptr;
  HIP_CALL(hipStreamEndCapture, stream.get(), &graph);
  return Graph(graph);
}

inline Exec instantiate(const Graph& graph) {
  hipGraphExec_t exec = nullptr;
  HIP_CALL(hipGraphInstantiate, &exec, graph.get(), nullptr, nullptr, 0);
  return Exec(exec);
}

inline void launch(const Exec& exec, const Stream& stream) {
  HIP_CALL(hipGraphLaunch, exec.get(), stream.get());
}

// Later work in `waiter` follows what `leader` has now.
inline void handOver(const Stream& leader, const Event& event, const Stream& waiter) {
  HIP_CALL(hipEventRecord, event.get(), leader.get());
  HIP_CALL(hipStreamWaitEvent, waiter.get(), event.get(), 0);
}

inline void finish(const Stream& stream) { HIP_CALL(hipStreamSynchronize, stream.get()); }

// Must precede the destruction of a launched exec: stock can corrupt its heap if only the launch
// stream was waited for.
inline void finishAll() { tools::checkHip(hipDeviceSynchronize(), "hipDeviceSynchronize"); }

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
