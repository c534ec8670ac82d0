#include "engines/command_buffer.hpp"

#include <algorithm>
#include <utility>

namespace hipshot::emulator {
namespace {

constexpr auto kRefused = QueueError::kVendorPacket;

enum Opcode : uint32_t {
  kDispatchDirect = 0x15,
  kEventWrite = 0x46,
  kAcquireMem = 0x58,
  kSetShReg = 0x76,
};

// The COMPUTE_ registers, by their offsets in SET_SH_REG.
enum Register : uint32_t {
  kStartX = 0x204,
  kNumThreadX = 0x207,
  kPgmLo = 0x20c,
  kPgmHi = 0x20d,
  kPgmRsrc1 = 0x212,
  kPgmRsrc2 = 0x213,
  kResourceLimits = 0x215,
  kTmpringSize = 0x218,
  kRestartX = 0x21b,
  kPgmRsrc3 = 0x228,
  kUserData0 = 0x240,
};

struct KnownRegisters {
  uint32_t first;
  uint32_t count;
  uint32_t bits;  // that may be set
};

constexpr std::array kKnownRegisters = std::to_array<KnownRegisters>({
    {kStartX, 3, 0},
    {kNumThreadX, 3, 0xffff},
    {kPgmLo, 1, ~0U},
    {kPgmHi, 1, 0xff},
    {kPgmRsrc1, 2, ~0U},
    {kResourceLimits, 1, 0},
    {kTmpringSize, 1, 0},
    {kRestartX, 3, 0},
    {kPgmRsrc3, 1, ~0U},
    {kUserData0, 16, ~0U},
});

// COMPUTE_DISPATCH_INITIATOR
constexpr uint32_t kShaderEnable = 1U << 0;
constexpr uint32_t kForceStartAt000 = 1U << 2;
constexpr uint32_t kUseThreadDimensions = 1U << 5;
constexpr uint32_t kWave32Enable = 1U << 15;

// COMPUTE_PGM_RSRC1 and 2
constexpr uint32_t kPriv = 1U << 20;
constexpr uint32_t kScratchEnable = 1U << 0;
constexpr uint32_t kTrapPresent = 1U << 6;
constexpr uint32_t kLdsSizeShift = 15;
constexpr uint32_t kLdsSizeMask = 0x1ffU << kLdsSizeShift;

// A kernel descriptor's properties
constexpr uint32_t kPrivateSegmentBuffer = 1U << 0;
constexpr uint32_t kKernargPointer = 1U << 3;
constexpr uint32_t kWavefrontSize32 = 1U << 10;

// GCR_CNTL
constexpr uint32_t kGliInvalidate = 3U << 0;
constexpr uint32_t kGlmWriteBackAndInvalidate = 3U << 4;
constexpr uint32_t kGlkWriteBack = 1U << 6;
constexpr uint32_t kGlkInvalidate = 1U << 7;
constexpr uint32_t kGlvInvalidate = 1U << 8;
constexpr uint32_t kGl1Invalidate = 1U << 9;
constexpr uint32_t kGl2Invalidate = 1U << 14;
constexpr uint32_t kGl2WriteBack = 1U << 15;

constexpr uint32_t kCsPartialFlush = 0x407;

constexpr bool hasAll(uint32_t word, uint32_t bits) { return (word & bits) == bits; }

void expectOperands(const char* command, std::span<const uint32_t> operands, size_t count) {
  if (operands.size() == count) return;
  reject(kRefused, "{} has {} words after its header, not {}", command, operands.size(), count);
}

}  // namespace

bool CommandBuffer::readStep(Gpu& gpu, Command& step) {
  step = {};
  step.condition.rule = Condition::Rule::AllZero;
  if (!std::exchange(hasBegun_, true)) {
    step.hasBarrierBit = packet_.hasBarrierBit;
    step.acquire = packet_.acquire;
    return true;
  }
  const auto [address, count] = packet_.buffer;
  const auto* words = gpu.memory.locate<uint32_t>(address, count);
  if (words == nullptr || !gpu.memory.isExecutable(address)) {
    reject(kRefused, "the PM4 buffer at {:#x} is unmapped or not executable", address);
  }
  while (position_ != count) {
    if (readCommand(gpu, Words(words, count).subspan(position_), step)) return true;
  }
  end(step);
  return false;
}

bool CommandBuffer::readCommand(Gpu& gpu, Words rest, Command& step) {
  constexpr uint32_t kTypeAndReservedBits = 0xc000'00fd;  // All but the shader type are zero.
  const uint32_t header = rest[0];
  const uint32_t length = (header >> 16 & 0x3fff) + 2;
  if ((header & kTypeAndReservedBits) != 0xc000'0000 || length > rest.size()) {
    reject(kRefused, "{:#x}, at word {}, starts no PM4 command that fits", header, position_);
  }
  const Words operands = rest.subspan(1, length - 1);
  position_ += length;
  step.isInBuffer = true;
  switch (const uint32_t opcode = header >> 8 & 0xff) {
    case kSetShReg: setRegisters(operands); return false;
    case kDispatchDirect: dispatch(gpu, operands, step); return true;
    case kEventWrite: wait(operands, step); return true;
    case kAcquireMem: invalidate(operands, step); return true;
    default: reject(kRefused, "{:#x} is not a known PM4 opcode", opcode);
  }
}

void CommandBuffer::setRegisters(Words operands) {
  if (operands.size() < 2) reject(kRefused, "SET_SH_REG has no value");
  uint32_t offset = operands[0];
  for (const uint32_t value : operands.subspan(1)) {
    const auto known = std::ranges::find_if(
        kKnownRegisters, [&](KnownRegisters some) { return offset - some.first < some.count; });
    if (known == kKnownRegisters.end()) reject(kRefused, "{:#x} is not a known register", offset);
    if ((value & ~known->bits) != 0) {
      reject(kRefused, "{:#x} has unknown bits for register {:#x}", value, offset);
    }
    registers_[offset++ - kFirstRegister] = value;
  }
}

uint32_t CommandBuffer::valueOf(uint32_t offset) const {
  const std::optional<uint32_t> value = registers_[offset - kFirstRegister];
  if (!value) reject(kRefused, "a dispatch needs register {:#x}, which is not set", offset);
  return *value;
}

// The cores take a kernel's resources from its descriptor, so the registers must agree with that.
void CommandBuffer::checkResources(const KernelDescriptor& kernel, const std::string& name,
                                   bool isWave32) const {
  if ((kernel.properties & ~(kPrivateSegmentBuffer | kKernargPointer | kWavefrontSize32)) != 0 ||
      (kernel.resources2 & kScratchEnable) != 0 || kernel.preload != 0) {
    reject(kRefused, "kernel {} needs what only an AQL dispatch can give it", name);
  }
  const auto expect = [&](uint32_t offset, uint32_t wanted, uint32_t freeBits) {
    if (((valueOf(offset) ^ wanted) & ~freeBits) == 0) return;
    reject(kRefused, "register {:#x} is {:#x}, and kernel {} needs {:#x}", offset, valueOf(offset),
           name, wanted);
  };
  // Firmware adds these two bits. Without the first, a gfx11.0 faults when a wave is preempted.
  expect(kPgmRsrc1, kernel.resources1 | kPriv, 0);
  expect(kPgmRsrc2, kernel.resources2 | kTrapPresent, kLdsSizeMask);
  expect(kPgmRsrc3, kernel.resources3, 0);
  expect(kResourceLimits, 0, 0);
  expect(kTmpringSize, 0, 0);
  if (isWave32 != hasAll(kernel.properties, kWavefrontSize32)) {
    reject(kRefused, "kernel {} is dispatched with the wrong size of waves", name);
  }
}

uint64_t CommandBuffer::argumentsOf(const KernelDescriptor& kernel) const {
  if (!hasAll(kernel.properties, kKernargPointer)) return 0;
  const uint32_t first = kUserData0 + (hasAll(kernel.properties, kPrivateSegmentBuffer) ? 4 : 0);
  return valueOf(first) | uint64_t{valueOf(first + 1)} << 32;
}

void CommandBuffer::dispatch(Gpu& gpu, Words operands, Command& step) {
  constexpr uint32_t kLdsGranule = 512;
  expectOperands("DISPATCH_DIRECT", operands, 4);
  const uint32_t initiator = operands[3];
  if ((initiator & ~(kUseThreadDimensions | kWave32Enable)) != (kShaderEnable | kForceStartAt000)) {
    reject(kRefused, "{:#x} is not a known dispatch initiator", initiator);
  }
  const uint64_t entry = uint64_t{valueOf(kPgmLo)} << 8 | uint64_t{valueOf(kPgmHi)} << 40;
  const uint64_t descriptor = gpu.kernels.descriptorOfEntry(entry);
  const Kernel* kernel = gpu.kernels.find(descriptor);
  if (kernel == nullptr) reject(QueueError::kCode, "no kernel starts at {:#x}", entry);
  checkResources(kernel->descriptor, kernel->name, hasAll(initiator, kWave32Enable));

  std::array<uint16_t, 3> workgroup{};
  std::array<uint32_t, 3> grid{};
  for (unsigned axis = 0; axis < 3; ++axis) {
    workgroup[axis] = valueOf(kNumThreadX + axis);
    const uint64_t items =
        uint64_t{operands[axis]} * (hasAll(initiator, kUseThreadDimensions) ? 1 : workgroup[axis]);
    if (items > UINT32_MAX) {
      reject(QueueError::kDimensions, "{} work-items along {} exceed 32 bits", items, "xyz"[axis]);
    }
    grid[axis] = items;
  }
  step.counter = &HipshotEmulatorCounters::pm4Dispatches;
  step.dispatch = {
      .header = HSA_PACKET_TYPE_KERNEL_DISPATCH,
      .setup = 3,
      .workgroup_size_x = workgroup[0],
      .workgroup_size_y = workgroup[1],
      .workgroup_size_z = workgroup[2],
      .grid_size_x = grid[0],
      .grid_size_y = grid[1],
      .grid_size_z = grid[2],
      .group_segment_size = ((valueOf(kPgmRsrc2) & kLdsSizeMask) >> kLdsSizeShift) * kLdsGranule,
      .kernel_object = descriptor,
      .kernarg_address = reinterpret_cast<void*>(argumentsOf(kernel->descriptor)),
  };
  finishDispatch(gpu, step);
  hasDispatched_ = isRunning_ = true;
}

// The caches in front of L2 write through, so all that has finished is released within the GPU.
void CommandBuffer::wait(Words operands, Command& step) {
  expectOperands("EVENT_WRITE", operands, 1);
  if (operands[0] != kCsPartialFlush) reject(kRefused, "{:#x} is not a known event", operands[0]);
  step.counter = &HipshotEmulatorCounters::pm4Waits;
  step.hasBarrierBit = true;
  step.release = HSA_FENCE_SCOPE_AGENT;
  isRunning_ = false;
}

// Scalar and vector loads have a cache each, and both then pass through L1 and L2. Emptying a cache
// is of use only if those behind it are fresh too. No data is credited to a range of addresses,
// which ROCr gives for code.
void CommandBuffer::invalidate(Words operands, Command& step) {
  constexpr uint32_t kKnownFlags = kGliInvalidate | kGlmWriteBackAndInvalidate | kGlkWriteBack |
                                   kGlkInvalidate | kGlvInvalidate | kGl1Invalidate |
                                   kGl2Invalidate | kGl2WriteBack;
  expectOperands("ACQUIRE_MEM", operands, 7);
  const uint32_t flags = operands[6];
  if (operands[0] != 0 || operands[2] >> 25 != 0 || operands[4] >> 24 != 0 ||
      operands[5] >> 16 != 0 || (flags & ~kKnownFlags) != 0) {
    reject(kRefused, "ACQUIRE_MEM with the flags {:#x} has unknown bits", flags);
  }
  invalidatesCode_ |= (flags & kGliInvalidate) != 0;
  if (operands[1] != ~0U || operands[2] < 0xff || operands[3] != 0 || operands[4] != 0) return;
  if (hasAll(flags, kGlvInvalidate | kGl1Invalidate)) {
    step.acquire = hasAll(flags, kGl2Invalidate) ? HSA_FENCE_SCOPE_SYSTEM : HSA_FENCE_SCOPE_AGENT;
    step.sparesScalarCache = !hasAll(flags, kGlkInvalidate);
  }
  if (hasAll(flags, kGl2WriteBack)) step.release = HSA_FENCE_SCOPE_SYSTEM;
}

// Decoding code again is slow, and only ROCr writes any. Its buffers dispatch nothing.
void CommandBuffer::end(Command& step) const {
  if (isRunning_) reject(kRefused, "the PM4 buffer ends without waiting for its dispatches");
  step.isInBuffer = false;
  step.counter = hasDispatched_ ? &HipshotEmulatorCounters::pm4Buffers
                                : &HipshotEmulatorCounters::otherPackets;
  if (invalidatesCode_ && !hasDispatched_) step.action = Command::Action::InvalidateCode;
  step.release = packet_.release;
  step.completionSignal = packet_.completionSignal;
  step.buffer = packet_.buffer;
}

}  // namespace hipshot::emulator
