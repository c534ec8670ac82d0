#include "machine/product.hpp"

namespace hipshot::emulator {

Product productOf(Profile profile) {
  if (profile == Profile::Gfx90aExt) return {"Emulated gfx90a with ext dispatch", 96, true};
  // RCCL refuses older firmware, whose queues cannot have their scratch reclaimed while they run.
  if (profile == Profile::Gfx942) {
    return {"Emulated gfx942", 177, false, shader::Processor::kGfx942, 90402, 0x74a1, true};
  }
  return {"Emulated gfx90a", 92, false};
}

}  // namespace hipshot::emulator
