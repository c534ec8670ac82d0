#include "engines/packets.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace hipshot::emulator {
namespace {

constexpr uint64_t kMaxWorkgroupSize = 1024;
constexpr unsigned kMaxClusterSize = 16;
constexpr uint64_t kKernargAlignment = 16;

enum VendorFormat : uint8_t {
  kPm4IndirectBuffer = 1,
  kBarrierValue = 2,
  kExtDispatch = 3,
  kExtDispatchWithDescriptor = 4,
};

struct BarrierValuePacket {
  uint16_t header;
  uint8_t format;
  std::array<uint8_t, 5> reserved0;
  uint64_t signal;
  int64_t value;
  int64_t mask;
  uint32_t condition;
  std::array<uint8_t, 20> reserved1;
  uint64_t completionSignal;
};

struct BufferPacket {
  uint16_t header;
  uint16_t format;
  uint32_t command;  // INDIRECT_BUFFER, whose operands follow
  uint64_t address;
  uint32_t size;
  uint32_t wordsLeft;
  std::array<uint32_t, 8> reserved;
  uint64_t completionSignal;
};

struct ExtDispatchPacket {
  uint16_t header;
  uint8_t format;
  uint8_t setup;
  std::array<uint16_t, 3> workgroupSize;
  uint16_t reserved;
  uint32_t clusterCountX;
  uint16_t clusterCountY;
  uint16_t clusterCountZ;
  std::array<uint8_t, 3> clusterSize;
  uint8_t performanceHint;
  uint32_t privateSegmentSize;
  uint32_t groupSegmentSize;
  uint64_t kernelDescriptor;
  uint64_t kernarg;
  uint64_t attachment;  // format 3: a signal to wait for; format 4: the launch descriptor
  uint64_t completionSignal;
};

// Its other fields are hints, which mean nothing to the emulator.
struct LaunchDescriptor {
  uint8_t version;
  uint8_t priority;
  uint8_t powerHint;
  uint8_t reserved0;
  uint32_t enabledUnits;
  uint16_t residencyLimit;
  std::array<uint16_t, 2> reserved1;
  uint16_t rotation;
  uint32_t reserved2;
  std::array<uint32_t, 8> prefetches;
};
static_assert(sizeof(LaunchDescriptor) == 52);

hsa_fence_scope_t fenceScope(uint16_t header, unsigned shift) {
  const unsigned scope = (header >> shift) & 3;
  if (scope > HSA_FENCE_SCOPE_SYSTEM) reject(QueueError::kPacket, "3 is not a fence scope");
  return static_cast<hsa_fence_scope_t>(scope);
}

void addSignal(Condition& condition, Gpu& gpu, uint64_t handle) {
  if (handle == 0) return;
  signalAt(gpu, handle);
  condition.signals[condition.count++] = handle;
}

void checkGeometry(const hsa_kernel_dispatch_packet_t& dispatch) {
  const unsigned dimensions = dispatch.setup;
  if (dimensions == 0) reject(QueueError::kDimensions, "the dispatch has no dimensions");
  const std::array<uint32_t, 3> grid{dispatch.grid_size_x, dispatch.grid_size_y,
                                     dispatch.grid_size_z};
  const std::array<uint64_t, 3> workgroup{dispatch.workgroup_size_x, dispatch.workgroup_size_y,
                                          dispatch.workgroup_size_z};
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (grid[axis] == 0 || workgroup[axis] == 0) {
      reject(QueueError::kDimensions, "a size along {} is zero", "xyz"[axis]);
    }
    if (axis >= dimensions && (grid[axis] != 1 || workgroup[axis] != 1)) {
      reject(QueueError::kDimensions, "a size along the unused axis {} is not 1", "xyz"[axis]);
    }
  }
  if (const uint64_t size = workgroup[0] * workgroup[1] * workgroup[2]; size > kMaxWorkgroupSize) {
    reject(QueueError::kWorkgroupSize, "a workgroup of {} exceeds {}", size, kMaxWorkgroupSize);
  }
}

void decodeBaseDispatch(const Packet& packet, Gpu& gpu, Command& command) {
  command.counter = &HipshotEmulatorCounters::baseDispatches;
  command.dispatch = std::bit_cast<hsa_kernel_dispatch_packet_t>(packet);
  // The second reserved field is not checked: AMD's runtime keeps a profiler's id there.
  if (command.dispatch.setup > 3 || command.dispatch.reserved0 != 0) {
    reject(QueueError::kPacket, "reserved bits of a dispatch packet are set");
  }
  finishDispatch(gpu, command);
}

void checkLaunchDescriptor(Gpu& gpu, uint64_t address) {
  const auto* descriptor = gpu.memory.locate<LaunchDescriptor>(address);
  if (!descriptor || address % 64 != 0) {
    reject(QueueError::kVendorPacket, "the launch descriptor at {:#x} is unmapped or misaligned",
           address);
  }
  if (descriptor->version != 1) {
    reject(QueueError::kVendorPacket, "the launch descriptor has version {}, not 1",
           descriptor->version);
  }
  if ((descriptor->reserved0 | descriptor->reserved1[0] | descriptor->reserved1[1] |
       descriptor->reserved2) != 0) {
    reject(QueueError::kVendorPacket, "reserved bits of the launch descriptor are set");
  }
}

uint32_t workItemsAlong(const ExtDispatchPacket& ext, unsigned axis, uint64_t clusters) {
  const uint64_t items = clusters * ext.clusterSize[axis] * ext.workgroupSize[axis];
  if (items > UINT32_MAX) {
    reject(QueueError::kDimensions, "{} work-items along {} exceed 32 bits", items, "xyz"[axis]);
  }
  return items;
}

void decodeExtDispatch(const Packet& packet, Gpu& gpu, Command& command) {
  const auto ext = std::bit_cast<ExtDispatchPacket>(packet);
  if (!gpu.product.takesExtDispatch) {
    reject(QueueError::kVendorPacket, "this GPU does not take ext dispatch format {}", ext.format);
  }
  // What the dispatch-ahead bit of format 4 does is unpublished, so it counts as reserved.
  if (ext.setup > 3 || ext.reserved != 0 || ext.performanceHint > 127) {
    reject(QueueError::kVendorPacket, "reserved bits of a format {} packet are set", ext.format);
  }
  if (ext.privateSegmentSize != 0) {
    reject(QueueError::kVendorPacket, "ROCr cannot provide scratch for a format {} packet",
           ext.format);
  }
  if (const unsigned size = ext.clusterSize[0] * ext.clusterSize[1] * ext.clusterSize[2];
      size > kMaxClusterSize) {
    reject(QueueError::kWorkgroupSize, "a cluster of {} exceeds {}", size, kMaxClusterSize);
  }
  if (ext.format == kExtDispatch) {
    command.counter = &HipshotEmulatorCounters::format3Dispatches;
    addSignal(command.condition, gpu, ext.attachment);
  } else {
    command.counter = &HipshotEmulatorCounters::format4Dispatches;
    checkLaunchDescriptor(gpu, ext.attachment);
    command.launchDescriptor = ext.attachment;
  }
  command.dispatch = {
      .header = static_cast<uint16_t>(ext.header | HSA_PACKET_TYPE_KERNEL_DISPATCH),
      .setup = ext.setup,
      .workgroup_size_x = ext.workgroupSize[0],
      .workgroup_size_y = ext.workgroupSize[1],
      .workgroup_size_z = ext.workgroupSize[2],
      .grid_size_x = workItemsAlong(ext, 0, ext.clusterCountX),
      .grid_size_y = workItemsAlong(ext, 1, ext.clusterCountY),
      .grid_size_z = workItemsAlong(ext, 2, ext.clusterCountZ),
      .group_segment_size = ext.groupSegmentSize,
      .kernel_object = ext.kernelDescriptor,
      .kernarg_address = reinterpret_cast<void*>(ext.kernarg),
      .completion_signal = {ext.completionSignal},
  };
  finishDispatch(gpu, command);
}

void decodeBarrier(const Packet& packet, Condition::Rule rule, Gpu& gpu, Command& command) {
  const auto barrier = std::bit_cast<hsa_barrier_and_packet_t>(packet);
  if (barrier.reserved0 != 0 || barrier.reserved1 != 0 || barrier.reserved2 != 0) {
    reject(QueueError::kPacket, "reserved bits of a barrier packet are set");
  }
  command.counter = &HipshotEmulatorCounters::barriers;
  command.condition.rule = rule;
  for (const hsa_signal_t signal : barrier.dep_signal) {
    addSignal(command.condition, gpu, signal.handle);
  }
}

void decodeBarrierValue(const Packet& packet, Gpu& gpu, Command& command) {
  using enum Condition::Rule;
  constexpr std::array kRules{Equal, NotEqual, Less, AtLeast};
  const auto barrier = std::bit_cast<BarrierValuePacket>(packet);
  // The reserved fields are not checked: AMD's runtime leaves them uninitialised.
  if (barrier.condition >= kRules.size()) {
    reject(QueueError::kVendorPacket, "{} is not a barrier's condition", barrier.condition);
  }
  command.counter = &HipshotEmulatorCounters::barriers;
  command.condition.rule = kRules[barrier.condition];
  command.condition.value = barrier.value;
  command.condition.mask = barrier.mask;
  addSignal(command.condition, gpu, barrier.signal);
}

void decodeBuffer(const Packet& packet, Gpu& gpu, Command& command) {
  if (!gpu.product.isRdna()) {
    // ROCr sends these to invalidate the instruction cache; the buffer itself is not read.
    command.counter = &HipshotEmulatorCounters::otherPackets;
    command.action = Command::Action::InvalidateCode;
    return;
  }
  constexpr uint32_t kIndirectBuffer = 0xc002'3f00;
  constexpr uint32_t kSizeMask = 0xf'ffff;
  constexpr uint32_t kValid = 1U << 23;
  const auto start = std::bit_cast<BufferPacket>(packet);
  if (start.format != kPm4IndirectBuffer || start.command != kIndirectBuffer ||
      start.address % 4 != 0 || start.address >> 48 != 0 || (start.size & ~kSizeMask) != kValid ||
      start.size == kValid || start.wordsLeft != 10 ||
      start.reserved != decltype(start.reserved){}) {
    reject(QueueError::kVendorPacket, "the packet that starts a PM4 buffer is malformed");
  }
  command.action = Command::Action::RunBuffer;
  command.buffer = {start.address, start.size & kSizeMask};
}

void decodeVendorPacket(const Packet& packet, Gpu& gpu, Command& command) {
  switch (packet.vendorFormat) {
    case kPm4IndirectBuffer: return decodeBuffer(packet, gpu, command);
    case kBarrierValue: return decodeBarrierValue(packet, gpu, command);
    case kExtDispatch:
    case kExtDispatchWithDescriptor: return decodeExtDispatch(packet, gpu, command);
    default: reject(QueueError::kVendorPacket, "{} is not a vendor format", packet.vendorFormat);
  }
}

}  // namespace

void finishDispatch(Gpu& gpu, Command& command) {
  const hsa_kernel_dispatch_packet_t& dispatch = command.dispatch;
  checkGeometry(dispatch);
  const Kernel* kernel = gpu.kernels.find(dispatch.kernel_object);
  if (!kernel) {
    reject(QueueError::kCode, "the kernel descriptor at {:#x} is unmapped or misaligned",
           dispatch.kernel_object);
  }
  const KernelDescriptor& needs = kernel->descriptor;
  if (dispatch.group_segment_size < needs.groupSegmentSize ||
      dispatch.group_segment_size > kLdsBytes) {
    reject(QueueError::kGroupSegment, "kernel {} is given {} bytes of LDS, outside {} to {}",
           kernel->name, dispatch.group_segment_size, needs.groupSegmentSize, kLdsBytes);
  }
  const uint32_t maxPrivateBytes =
      gpu.product.maxScratchPerWave / shader::waveSizeOf(needs.properties);
  if (dispatch.private_segment_size < needs.privateSegmentSize ||
      dispatch.private_segment_size > maxPrivateBytes) {
    reject(QueueError::kPacket, "kernel {} is given {} bytes of scratch, outside {} to {}",
           kernel->name, dispatch.private_segment_size, needs.privateSegmentSize, maxPrivateBytes);
  }
  const auto kernarg = reinterpret_cast<uint64_t>(dispatch.kernarg_address);
  if (needs.kernargSize != 0 && (kernarg % kKernargAlignment != 0 ||
                                 !gpu.memory.locate<std::byte>(kernarg, needs.kernargSize))) {
    reject(QueueError::kPacket, "the arguments of kernel {} at {:#x} are unmapped or misaligned",
           kernel->name, kernarg);
  }
  command.action = kernel->runs ? Command::Action::RunKernel : Command::Action::SkipKernel;
}

amd_signal_t& signalAt(Gpu& gpu, uint64_t handle) {
  auto* signal = gpu.memory.locate<amd_signal_t>(handle);
  if (!signal || handle % alignof(amd_signal_t) != 0) {
    reject(QueueError::kPacket, "the signal at {:#x} is unmapped or misaligned", handle);
  }
  return *signal;
}

bool holds(const Condition& condition, Gpu& gpu) {
  const auto satisfies = [&](uint64_t handle) {
    return condition.accepts(loadAcquire(signalAt(gpu, handle).value));
  };
  return condition.rule == Condition::Rule::AnyZero
             ? std::ranges::any_of(condition.handles(), satisfies)
             : std::ranges::all_of(condition.handles(), satisfies);
}

void decode(const Packet& packet, Gpu& gpu, Command& command) {
  if (packet.header >> 13 != 0) reject(QueueError::kPacket, "reserved bits of the header are set");
  command.hasBarrierBit = (packet.header >> HSA_PACKET_HEADER_BARRIER & 1) != 0;
  command.acquire = fenceScope(packet.header, HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE);
  command.release = fenceScope(packet.header, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE);
  command.completionSignal = packet.completionSignal;
  if (packet.completionSignal != 0) signalAt(gpu, packet.completionSignal);
  command.action = Command::Action::Nothing;
  command.launchDescriptor = 0;
  command.buffer = {};
  command.isInBuffer = command.sparesScalarCache = false;
  command.condition.rule = Condition::Rule::AllZero;
  command.condition.count = 0;

  switch (packetType(packet.header)) {
    case HSA_PACKET_TYPE_VENDOR_SPECIFIC: return decodeVendorPacket(packet, gpu, command);
    case HSA_PACKET_TYPE_KERNEL_DISPATCH: return decodeBaseDispatch(packet, gpu, command);
    case HSA_PACKET_TYPE_BARRIER_AND:
      return decodeBarrier(packet, Condition::Rule::AllZero, gpu, command);
    case HSA_PACKET_TYPE_BARRIER_OR:
      return decodeBarrier(packet, Condition::Rule::AnyZero, gpu, command);
    default: reject(QueueError::kPacket, "{} is not a packet type", packetType(packet.header));
  }
}

}  // namespace hipshot::emulator
