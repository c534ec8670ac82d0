// What the A/B benchmark measures, and what hipshot aims for.

#pragma once

#include <array>
#include <optional>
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
  StartUp,
  Calls,  // any of those in calls.cpp
};

struct RowInfo {
  enum Trait : unsigned {
    kLaunches = 1,        // a graph launch is part of the time
    kRepeatLaunch = 2,    // and nothing else is, so the target depends on the shape
    kSmallArguments = 4,  // the target holds for arguments of up to 64 bytes
    kNoShape = 8,         // involves no graph
    kFreshProcess = 16,   // earlier measurements would distort it
  };

  Row row;
  std::string_view name;
  std::string_view meaning;
  double speedup;  // the target against stock; 0 if there is none
  unsigned traits;

  constexpr bool has(Trait trait) const { return (traits & trait) != 0; }
};

inline constexpr size_t kExecsInTurn = 2000;

inline constexpr std::array kRows = [] {
  using enum RowInfo::Trait;
  constexpr unsigned kRepeat = kLaunches | kRepeatLaunch;
  return std::to_array<RowInfo>({
      {Row::Launch, "launch", "repeat launch of one exec", 1, kRepeat},
      {Row::LaunchCaptured, "launch-captured", "the same, built by capture", 1, kRepeat},
      {Row::LaunchTwoThreads, "launch-2-threads", "the same, while a second thread does so too", 1,
       kRepeat},
      {Row::LaunchInTurn, "launch-in-turn", "repeat launch of 2,000 execs in turn", 1,
       kRepeat | kFreshProcess},
      {Row::LaunchOnDevice, "launch-on-device", "repeat launch with HIPSHOT_PUBLISH=device", 1,
       kRepeat | kFreshProcess},
      {Row::LaunchIf, "launch-if", "repeat launch inside an IF node; on stock, without one", 1,
       kLaunches},
      {Row::LaunchIfOnDevice, "launch-if-on-device", "the same with HIPSHOT_PUBLISH=device", 1,
       kLaunches | kFreshProcess},
      {Row::FirstLaunch, "first-launch", "first launch of an exec", 10, kLaunches},
      {Row::Instantiate, "instantiate", "hipGraphInstantiate", 8, kSmallArguments},
      {Row::Destroy, "destroy", "hipGraphExecDestroy, after one launch", 8, kSmallArguments},
      {Row::Build, "build", "create a graph and add its nodes", 4, kSmallArguments},
      {Row::Capture, "capture", "capture a graph", 4, kSmallArguments},
      {Row::Update, "update", "hipGraphExecUpdate of every node, plus launch", 8, kLaunches},
      {Row::SetAll, "set-all", "SetParams on every node, plus launch", 8, kLaunches},
      {Row::Recapture, "recapture", "capture, update, launch, destroy the graph", 5, kLaunches},
      {Row::Edit, "edit", "SetParams on one node, plus launch", 10, kLaunches},
      {Row::Toggle, "toggle", "disable or enable one node, plus launch", 10, kLaunches},
      {Row::EditAlone, "edit-alone", "SetParams on one node, without its launch", 0, 0},
      {Row::Memory, "memory", "bytes per exec node, host plus device", 0, kFreshProcess},
      {Row::EagerKernel, "eager-kernel", "hipLaunchKernel", 3, kNoShape},
      {Row::EagerCopy, "eager-copy", "hipMemcpyAsync of 1 KiB on the device", 3, kNoShape},
      {Row::EagerFill, "eager-fill", "hipMemsetAsync of 1 KiB", 3, kNoShape},
      {Row::EventWait, "event", "record an event after a kernel; another stream waits", 3,
       kNoShape},
      {Row::StartUp, "start-up", "process start to the end of the first kernel", 4,
       kNoShape | kFreshProcess},
      {Row::Calls, "malloc", "hipMalloc and hipFree of 1 MiB", 1, kNoShape},
      {Row::Calls, "malloc-async", "hipMallocAsync and hipFreeAsync of 1 MiB", 1, kNoShape},
      {Row::Calls, "virtual-memory", "reserve, create, map and release 2 MiB", 1, kNoShape},
      {Row::Calls, "pageable-copy", "1 KiB of pageable memory there and back, and a wait", 1,
       kNoShape},
      {Row::Calls, "pageable-300k", "the same for 300 KiB; stock's copy engine is emulated", 1,
       kNoShape},
      {Row::Calls, "pageable-40m", "the same for 40 MiB; likewise", 1, kNoShape},
      {Row::Calls, "copy-2d", "hipMemcpy2DAsync on the device", 1, kNoShape},
      {Row::Calls, "array", "hipMallocArray and hipFreeArray", 1, kNoShape},
      {Row::Calls, "malloc-pinned", "hipHostMalloc and hipHostFree of 1 MiB", 1, kNoShape},
      {Row::Calls, "register", "register and unregister 1 MiB", 1, kNoShape},
      {Row::Calls, "malloc-managed", "hipMallocManaged and hipFree of 1 MiB", 1, kNoShape},
      {Row::Calls, "advise", "hipMemAdvise and hipMemRangeGetAttribute", 1, kNoShape},
      {Row::Calls, "prefetch", "hipMemPrefetchAsync, and a wait", 1, kNoShape},
      {Row::Calls, "ipc-handle", "hipIpcGetMemHandle", 1, kNoShape},
      {Row::Calls, "pointer-query", "hipPointerGetAttributes", 1, kNoShape},
      {Row::Calls, "module-launch", "hipModuleLaunchKernel", 1, kNoShape},
      {Row::Calls, "cooperative", "hipLaunchCooperativeKernel", 1, kNoShape},
      {Row::Calls, "occupancy", "hipOccupancyMaxActiveBlocksPerMultiprocessor", 1, kNoShape},
      {Row::Calls, "stream-create", "create and destroy a stream", 1, kNoShape},
      {Row::Calls, "event-create", "create and destroy an event", 1, kNoShape},
      {Row::Calls, "wait-value", "hipStreamWaitValue64 that is met already", 1, kNoShape},
      {Row::Calls, "host-function", "hipLaunchHostFunc", 1, kNoShape},
      {Row::Calls, "write-value", "hipStreamWriteValue32", 1, kNoShape},
      {Row::Calls, "device-query", "hipDeviceGetAttribute", 1, kNoShape},
      {Row::Calls, "texture", "create and destroy a texture object", 1, kNoShape},
  });
}();

// Throws std::invalid_argument.
const RowInfo& rowNamed(std::string_view name);

// Whether the time runs until the stream is idle; see kPacketsThatFit.
bool includesWait(const RowInfo& row, const Shape& shape);

// The least ratio of stock's time to hipshot's; nothing for a row that is not judged so.
std::optional<double> targetSpeedup(const RowInfo& row, const Shape& shape);

// The most that a repeat launch on that many queues may take; nothing where no limit is set.
std::optional<double> limitOverFloor(const Shape& shape, double floor, double queues);

double memoryLimit(const Shape& shape);

}  // namespace hipshot::perf
