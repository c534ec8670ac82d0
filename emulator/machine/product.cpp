#include "machine/product.hpp"

#include <unistd.h>

namespace hipshot::emulator {
namespace {

// The members of the family differ in their size, and run each other's code.
Product rdna3(const char* name, unsigned stepping, unsigned pciDevice, unsigned family = 145) {
  return {.name = name,
          .firmwareVersion = 2400,
          .processor = shader::Processor::kGfx1100,
          .targetVersion = 110000 + stepping,
          .pciDevice = pciDevice,
          .family = family,
          .maxScratchPerWave = 32767 * 256};
}

}  // namespace

Product productOf(Profile profile) {
  switch (profile) {
    case Profile::Gfx90aExt: return {"Emulated gfx90a with ext dispatch", 96, true};
    // RCCL refuses older firmware, whose queues cannot have their scratch reclaimed while they run.
    case Profile::Gfx942:
      return {"Emulated gfx942", 177, false, shader::Processor::kGfx942, 90402, 0x74a1, true};
    case Profile::Gfx1100: return rdna3("Emulated gfx1100", 0, 0x744c);
    case Profile::Gfx1101: return rdna3("Emulated gfx1101", 1, 0x747e);
    case Profile::Gfx1102: return rdna3("Emulated gfx1102", 2, 0x7480);
    case Profile::Gfx1103: return rdna3("Emulated gfx1103", 3, 0x15bf, 148);
    default: return {"Emulated gfx90a", 92, false};
  }
}

uint64_t hostMemoryBytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// Linux lets an APU have half of the host's memory.
uint64_t deviceMemoryBytes(const Options& options) {
  constexpr uint64_t kHugePage = 2 << 20;
  return options.apu ? hostMemoryBytes() / 2 / kHugePage * kHugePage : uint64_t{16} << 30;
}

}  // namespace hipshot::emulator
