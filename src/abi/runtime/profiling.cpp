// What AMD's profilers ask of the runtime. They start, and get names, but no call is traced.

#include <algorithm>
#include <array>
#include <atomic>

#include "base/hip.hpp"
#include "base/log.hpp"

// The header needs HIP's types to come first.
#include <hip/amd_detail/hip_prof_str.h>

// The profiler calls it behind the program's back, so it leaves the last error alone.
extern "C" void hipRegisterTracerCallback(int (*callback)(uint32_t, uint32_t, void*)) {
  static constinit std::atomic_flag reported;
  if (callback == nullptr || reported.test_and_set()) return;
  hipshot::report("tracing is not supported: the profiler will see no HIP calls");
}

const char* hipApiName(uint32_t id) { return hip_api_name(id); }

// The kinds of activity that a trace can have, by OpenCL's numbers for them.
extern "C" const char* hipGetCmdName(unsigned kind) {
  struct Command {
    unsigned kind;
    const char* name;
  };
  static constexpr auto kCommands = std::to_array<Command>({
      {0, "InternalMarker"},
      {0x11f0, "KernelExecution"},
      {0x11f1, "Task"},
      {0x11f2, "NativeKernel"},
      {0x11f3, "CopyDeviceToHost"},
      {0x11f4, "CopyHostToDevice"},
      {0x11f5, "CopyDeviceToDevice"},
      {0x11f6, "ReadImage"},
      {0x11f7, "WriteImage"},
      {0x11f8, "CopyImage"},
      {0x11f9, "CopyImageToBuffer"},
      {0x11fa, "CopyBufferToImage"},
      {0x11fb, "MapBuffer"},
      {0x11fc, "MapImage"},
      {0x11fd, "UnmapMemObject"},
      {0x11fe, "Marker"},
      {0x11ff, "AcquireGLObjects"},
      {0x1200, "ReleaseGLObjects"},
      {0x1201, "CopyDeviceToHost2D"},
      {0x1202, "CopyHostToDevice2D"},
      {0x1203, "CopyDeviceToDevice2D"},
      {0x1204, "User"},
      {0x1205, "Barrier"},
      {0x1206, "MigrateMemObjects"},
      {0x1207, "FillBuffer"},
      {0x1208, "FillImage"},
      {0x1209, "SvmFree"},
      {0x120a, "SvmMemcpy"},
      {0x120b, "SvmMemFill"},
      {0x120c, "SvmMap"},
      {0x120d, "SvmUnmap"},
      {0x4501, "StreamWait"},
      {0x4502, "StreamWrite"},
  });
  const auto* command = std::ranges::find(kCommands, kind, &Command::kind);
  return command != kCommands.end() ? command->name : "Unknown command kind";
}
