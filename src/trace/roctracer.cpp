#include "trace/roctracer.hpp"

#include <algorithm>
#include <array>
#include <atomic>

#include "base/hsa.hpp"
#include "base/observers.hpp"
#include "device/device.hpp"
#include "trace/names.hpp"

namespace hipshot::trace::roctracer {
namespace {

constexpr uint32_t kWorkDomain = 2;
constexpr uint32_t kCallDomain = 3;
constexpr uint32_t kDispatch = 0;
constexpr uint32_t kCopy = 1;
// A graph's side lanes run beside their stream, so a viewer needs other numbers for them.
constexpr uint64_t kLaneStride = 1'000'000;

struct Record {
  uint32_t domain = kWorkDomain;
  uint32_t command;
  uint32_t operation;
  uint64_t correlation;
  uint64_t begin;
  uint64_t end;
  uint32_t driverNode;
  uint64_t stream;  // roctracer calls it a queue
  uint64_t nameOrBytes;
};
static_assert(sizeof(Record) == 64);

constinit std::atomic<Callback> tracer = nullptr;

bool offer(uint32_t domain, uint32_t operation, void* data) {
  const Callback callback = tracer.load(std::memory_order_acquire);
  return callback != nullptr && callback(domain, operation, data) == 0;
}

struct DriverNode {
  explicit DriverNode(device::Device& device)
      : number(agentInfo<uint32_t>(device.agent, HSA_AMD_AGENT_INFO_DRIVER_NODE_ID)) {}

  const uint32_t number;
};

// Those that nameOfCommand() lists. As on stock, a graph's kernels are tasks.
uint32_t commandOf(Activity::Kind kind, bool isOfGraph) {
  switch (kind) {
    case Activity::Kind::Kernel: return isOfGraph ? 0x11f1 : 0x11f0;
    case Activity::Kind::Download: return 0x11f3;
    case Activity::Kind::Upload: return 0x11f4;
    case Activity::Kind::DeviceCopy: return 0x11f5;
    default: return 0x1207;
  }
}

}  // namespace

void setCallback(Callback callback) noexcept {
  tracer = callback;
  setObserver(Observer::Roctracer, callback != nullptr);
}

bool offerCall(uint32_t call, void* data) noexcept { return offer(kCallDomain, call, data); }

bool wantsWork() noexcept {
  return offer(kWorkDomain, kDispatch, nullptr) || offer(kWorkDomain, kCopy, nullptr);
}

void report(uint64_t correlation, uint32_t stream, std::span<const Activity> activities,
            bool isOfGraph) {
  for (const Activity& activity : activities) {
    // Its consumers would take a value wait for a kernel.
    if (activity.kind == Activity::Kind::WordAccess) continue;
    const bool isKernel = activity.kind == Activity::Kind::Kernel;
    Record record = {
        .command = commandOf(activity.kind, isOfGraph),
        .operation = isKernel ? kDispatch : kCopy,
        .correlation = correlation,
        .begin = activity.begin,
        .end = activity.end,
        .driverNode = device::stateOf<DriverNode>(device::at(activity.device)).number,
        .stream = stream + activity.lane * kLaneStride,
        .nameOrBytes =
            isKernel ? reinterpret_cast<uint64_t>(textOf(activity.kernel).c_str()) : activity.size};
    offer(kWorkDomain, record.operation, &record);
  }
}

// The codes are OpenCL's.
const char* nameOfCommand(uint32_t command) {
  struct Command {
    uint32_t code;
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
  const auto* known = std::ranges::find(kCommands, command, &Command::code);
  return known != kCommands.end() ? known->name : "Unknown command kind";
}

}  // namespace hipshot::trace::roctracer
