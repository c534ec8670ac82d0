#include "pm4/program.hpp"

#include <array>
#include <cstring>

#include "device/loader.hpp"

namespace hipshot::pm4 {
namespace {

struct KernelDescriptor {
  std::array<uint32_t, 4> segmentSizes;
  int64_t entryOffset;
  std::array<uint32_t, 5> reserved;
  Word resources3;
  Word resources1;
  Word resources2;
  uint16_t properties;
  uint16_t preloadedArguments;
  uint32_t padding;
};
static_assert(sizeof(KernelDescriptor) == 64);

constexpr uint16_t kTakesScratchBuffer = 1 << 0;
constexpr uint16_t kTakesArguments = 1 << 3;
constexpr uint16_t kIsWave32 = 1 << 10;

constexpr Word kPrivileged = 1 << 20;     // in the first resources
constexpr Word kUsesScratch = 1 << 0;     // in the second
constexpr Word kHasTrapHandler = 1 << 6;  // likewise
constexpr Word kLdsSize = 0x1ff << 15;    // likewise

// A descriptor leaves two bits to the firmware, and AMD's tests of its driver set them like this.
// Without the trap handler a failed assert would go unreported. Waves of gfx11.0 run privileged, to
// get round a fault in its preemption.
std::optional<Program> programAt(uint64_t address, const device::Isa& isa) {
  KernelDescriptor kernel;
  std::memcpy(&kernel, device::hostCopyOf(address), sizeof kernel);
  if ((kernel.properties & ~(kTakesScratchBuffer | kTakesArguments | kIsWave32)) != 0 ||
      (kernel.resources2 & kUsesScratch) != 0 || kernel.preloadedArguments != 0) {
    return std::nullopt;
  }
  return Program{
      .entry = address + kernel.entryOffset,
      .resources1 = kernel.resources1 | (isa.major == 11 && isa.minor == 0 ? kPrivileged : 0),
      .resources2 = (kernel.resources2 & ~kLdsSize) | kHasTrapHandler,
      .resources3 = kernel.resources3,
      .isWave32 = (kernel.properties & kIsWave32) != 0,
      .takesScratchBuffer = (kernel.properties & kTakesScratchBuffer) != 0,
      .takesArguments = (kernel.properties & kTakesArguments) != 0,
  };
}

}  // namespace

bool isSupportedOn(const device::Isa& isa) {
  return isa.major == 10 ? isa.minor == 3 : isa.major == 11 && (isa.minor == 0 || isa.minor == 5);
}

void Programs::lookUp(uint64_t descriptor, const device::Isa& isa) {
  auto known = known_.find(descriptor);
  if (known == known_.end()) known = known_.emplace(descriptor, programAt(descriptor, isa)).first;
  latest_ = known->second ? &*known->second : nullptr;
  latestDescriptor_ = descriptor;
}

}  // namespace hipshot::pm4
