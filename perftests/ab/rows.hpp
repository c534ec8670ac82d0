// What the A/B benchmark measures.

#pragma once

#include <array>
#include <string_view>

#include "shapes.hpp"

namespace hipshot::perf {

enum class Row {
  Launch,
  LaunchCaptured,
  LaunchTwoThreads,
  LaunchInTurn,
  LaunchOnDevice,
  LaunchIf,
  LaunchIfOnDevice,
  LaunchAhead,
  LaunchTraced,
  LaunchRoctracer,
  LaunchUnderTool,
  FirstLaunch,
  Instantiate,
  Destroy,
  Build,
  Capture,
  Update,
  SetAll,
  Recapture,
  Edit,
  Toggle,
  EditAlone,
  Memory,
  EagerKernel,
  EagerCopy,
  EagerFill,
  EventWait,
  KernelAhead,
  KernelTraced,
  KernelRoctracer,
  HandOver,
  HandOverAfterHost,
  HostNode,
  HostNodeBeside,
  ManyStreams,
  NullKernel,
  NullKernelAmongMany,
  NullKernelAfterMany,
  DeviceSync,
  DeviceSyncAmongMany,
  DeviceSyncAfterMany,
  StartUp,
  Calls,  // any of those in calls.cpp
};

struct RowInfo {
  enum Trait : unsigned {
    kLaunches = 1,      // a graph launch is part of the time
    kNoShape = 2,       // involves no graph
    kFreshProcess = 4,  // it would distort other rows, or they it
    kUntilIdle = 8,     // the time runs until the GPU has finished
    kSlowGpu = 16,      // an emulated GPU takes time for each dispatch; needs a fresh process
  };

  Row row;
  std::string_view name;
  std::string_view meaning;
  unsigned traits;

  constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

inline constexpr size_t kExecsInTurn = 2000;
inline constexpr size_t kManyStreams = 4000;

inline constexpr std::array kRows = [] {
  using enum RowInfo::Trait;
  constexpr unsigned kAlone = kNoShape | kFreshProcess;
  return std::to_array<RowInfo>({
      {Row::Launch, "launch", "repeat launch of one exec", kLaunches},
      {Row::LaunchCaptured, "launch-captured", "the same, built by capture", kLaunches},
      {Row::LaunchTwoThreads, "launch-2-threads", "the same, while a second thread does so too",
       kLaunches},
      {Row::LaunchInTurn, "launch-in-turn", "repeat launch of 2,000 execs in turn",
       kLaunches | kFreshProcess},
      {Row::LaunchOnDevice, "launch-on-device", "repeat launch with HIPSHOT_PUBLISH=device",
       kLaunches | kFreshProcess},
      {Row::LaunchIf, "launch-if", "repeat launch inside an IF node; on stock, without one",
       kLaunches},
      {Row::LaunchIfOnDevice, "launch-if-on-device", "the same with HIPSHOT_PUBLISH=device",
       kLaunches | kFreshProcess},
      {Row::LaunchAhead, "launch-ahead", "repeat launch, far ahead of a slower GPU",
       kSlowGpu | kFreshProcess},
      {Row::LaunchTraced, "launch-traced", "repeat launch under hipshot trace; stock is not traced",
       kFreshProcess},
      {Row::LaunchRoctracer, "launch-roctracer",
       "repeat launch, with roctracer's callback taking every call and record", kFreshProcess},
      {Row::LaunchUnderTool, "launch-under-tool",
       "repeat launch under a tool of rocprofiler-register that does nothing",
       kLaunches | kFreshProcess},
      {Row::FirstLaunch, "first-launch", "first launch of an exec", kLaunches},
      {Row::Instantiate, "instantiate", "hipGraphInstantiate", 0},
      {Row::Destroy, "destroy", "hipGraphExecDestroy, after one launch", 0},
      {Row::Build, "build", "create a graph and add its nodes", 0},
      {Row::Capture, "capture", "capture a graph", 0},
      {Row::Update, "update", "hipGraphExecUpdate of every node, plus launch", kLaunches},
      {Row::SetAll, "set-all", "SetParams on every node, plus launch", kLaunches},
      {Row::Recapture, "recapture", "capture, update, launch, destroy the graph", kLaunches},
      {Row::Edit, "edit", "SetParams on one node, plus launch", kLaunches},
      {Row::Toggle, "toggle", "disable or enable one node, plus launch", kLaunches},
      {Row::EditAlone, "edit-alone", "SetParams on one node, without its launch", 0},
      {Row::Memory, "memory", "bytes per exec node, host plus device", kFreshProcess},
      {Row::EagerKernel, "eager-kernel", "hipLaunchKernel", kNoShape},
      {Row::EagerCopy, "eager-copy", "hipMemcpyAsync of 1 KiB on the device", kNoShape},
      {Row::EagerFill, "eager-fill", "hipMemsetAsync of 1 KiB", kNoShape},
      {Row::EventWait, "event", "record an event after a kernel; another stream waits", kNoShape},
      {Row::KernelAhead, "kernel-ahead", "hipLaunchKernel, far ahead of a slower GPU",
       kAlone | kSlowGpu},
      {Row::KernelTraced, "kernel-traced",
       "hipLaunchKernel under hipshot trace; stock is not traced", kAlone},
      {Row::KernelRoctracer, "kernel-roctracer",
       "hipLaunchKernel, with roctracer's callback taking every call and record", kAlone},
      {Row::HandOver, "hand-over",
       "a kernel in each of two streams, which wait for each other's events",
       kNoShape | kUntilIdle},
      {Row::HandOverAfterHost, "hand-over-host", "the same, after one empty host function",
       kNoShape | kUntilIdle},
      {Row::HostNode, "host-node", "a kernel and then a host node, in a chain of such pairs",
       kNoShape | kUntilIdle},
      {Row::HostNodeBeside, "host-node-beside",
       "the same, with the host nodes in a chain of their own, as RCCL has them",
       kNoShape | kUntilIdle},
      {Row::ManyStreams, "streams", "create, use and destroy a stream, among 4,000", kAlone},
      {Row::NullKernel, "null-kernel", "hipLaunchKernel in the null stream", kAlone},
      {Row::NullKernelAmongMany, "null-kernel-among", "the same, among 4,000 idle streams", kAlone},
      {Row::NullKernelAfterMany, "null-kernel-after", "the same, once they are destroyed", kAlone},
      {Row::DeviceSync, "device-sync", "hipDeviceSynchronize of an idle GPU", kAlone},
      {Row::DeviceSyncAmongMany, "device-sync-among", "the same, among 4,000 idle streams", kAlone},
      {Row::DeviceSyncAfterMany, "device-sync-after", "the same, once they are destroyed", kAlone},
      {Row::StartUp, "start-up", "process start to the end of the first kernel", kAlone},
      {Row::Calls, "malloc", "hipMalloc and hipFree of 1 MiB", kNoShape},
      {Row::Calls, "malloc-async", "hipMallocAsync and hipFreeAsync of 1 MiB", kNoShape},
      {Row::Calls, "malloc-async-mixed",
       "the same for eight sizes, each with a kernel, freed in another order", kNoShape},
      {Row::Calls, "virtual-memory", "reserve, create, map and release 2 MiB", kNoShape},
      {Row::Calls, "pageable-upload", "hipMemcpyAsync of 64 KiB from pageable memory", kNoShape},
      {Row::Calls, "pageable-copy", "1 KiB of pageable memory there and back, and a wait",
       kNoShape},
      {Row::Calls, "pageable-300k", "the same for 300 KiB; stock's copy engine is emulated",
       kNoShape},
      {Row::Calls, "pageable-40m", "the same for 40 MiB; likewise", kNoShape},
      {Row::Calls, "copy-2d", "hipMemcpy2DAsync on the device", kNoShape},
      {Row::Calls, "array", "hipMallocArray and hipFreeArray", kNoShape},
      {Row::Calls, "malloc-pinned", "hipHostMalloc and hipHostFree of 1 MiB", kNoShape},
      {Row::Calls, "register", "register and unregister 1 MiB", kNoShape},
      {Row::Calls, "malloc-managed", "hipMallocManaged and hipFree of 1 MiB", kNoShape},
      {Row::Calls, "advise", "hipMemAdvise and hipMemRangeGetAttribute", kNoShape},
      {Row::Calls, "prefetch", "hipMemPrefetchAsync, and a wait", kNoShape},
      {Row::Calls, "ipc-handle", "hipIpcGetMemHandle", kNoShape},
      {Row::Calls, "pointer-query", "hipPointerGetAttributes", kNoShape},
      {Row::Calls, "module-launch", "hipModuleLaunchKernel", kNoShape},
      {Row::Calls, "cooperative", "hipLaunchCooperativeKernel", kNoShape},
      {Row::Calls, "occupancy", "hipOccupancyMaxActiveBlocksPerMultiprocessor", kNoShape},
      {Row::Calls, "stream-create", "create and destroy a stream", kNoShape},
      {Row::Calls, "stream-query", "hipLaunchKernel and hipStreamQuery", kNoShape},
      {Row::Calls, "event-create", "create and destroy an event", kNoShape},
      {Row::Calls, "wait-value", "hipStreamWaitValue64 that is met already", kNoShape},
      {Row::Calls, "host-function", "hipLaunchHostFunc", kNoShape},
      {Row::Calls, "write-value", "hipStreamWriteValue32", kNoShape},
      {Row::Calls, "device-query", "hipDeviceGetAttribute", kNoShape},
      {Row::Calls, "texture", "create and destroy a texture object", kNoShape},
  });
}();

// Throws std::invalid_argument.
const RowInfo& rowNamed(std::string_view name);

// Whether the time runs until the stream is idle; see kPacketsThatFit.
bool includesWait(const RowInfo& row, const Shape& shape);

}  // namespace hipshot::perf
