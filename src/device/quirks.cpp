#include "device/quirks.hpp"

#include "base/hsa.hpp"
#include "base/settings.hpp"

namespace hipshot::device {

using aql::DispatchFormat;

std::optional<DispatchFormat> forcedDispatchFormat() {
  static const auto chosen = chosenSetting("HIPSHOT_DISPATCH_FORMAT", {"base", "3", "4"});
  if (!chosen) return std::nullopt;
  return std::array{DispatchFormat::Base, DispatchFormat::Ext3, DispatchFormat::Ext4}[*chosen];
}

DispatchFormat defaultDispatchFormat(const Isa& isa, bool takesFormat4) {
  if (takesFormat4) return DispatchFormat::Ext4;
  return isa.major == 12 && isa.minor >= 5 ? DispatchFormat::Ext3 : DispatchFormat::Base;
}

aql::Scope acquireBetweenKernels(const Isa& isa) {
  const bool agentIsEnough =
      (isa.major >= 9 && isa.major <= 11) || (isa.major == 12 && isa.minor == 5);
  return agentIsEnough ? aql::Scope::Agent : aql::Scope::System;
}

bool overlapsWithinQueue(const Isa& isa) { return isa.major >= 10 && isa.major <= 12; }

// As on stock. Each launch then costs the host a read across the bus, which pays on these GPUs.
bool wantsEagerKernargsOnDevice(const Isa& isa) {
  static const auto forced = chosenSetting("HIP_FORCE_DEV_KERNARG", {"0", "1"});
  return forced ? *forced == 1 : isa.major == 9 && isa.minor >= 4;
}

// Newer command processors fault when they preload arguments from pages that are not executable.
// ROCr goes to the driver for each executable allocation, so older GPUs are spared it.
uint32_t kernargMemoryFlags(const Isa& isa) {
  return isa.isAtLeast(12, 5) ? HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG : 0;
}

bool hasUsableHdpFlush(const Isa& isa) {
  if (isa.major == 9) return isa.minor > 0 || isa.stepping == 8 || isa.stepping == 10;
  return isa.isAtLeast(10, 3);
}

bool gridBarrierNeedsWaveSyncUnit(const Isa& isa) {
  return isa.major == 9 ? isa.minor < 4 : isa.major < 11;
}

uint32_t groupMemoryGranule(const Isa& isa) { return isa.processor == "gfx950" ? 1280 : 512; }

uint32_t maxPrivateBytes(const Isa& isa) {
  if (isa.major >= 12) return 2'097'080;
  return isa.major == 11 ? 262'072 : 131'004;
}

}  // namespace hipshot::device
