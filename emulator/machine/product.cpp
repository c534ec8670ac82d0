#include "machine/product.hpp"

namespace hipshot::emulator {

Product productOf(Profile profile) {
  if (profile == Profile::Gfx90aExt) return {"Emulated gfx90a with ext dispatch", 96, true};
  // From firmware 177 on, ROCr would expect the queue to give scratch back while it runs.
  if (profile == Profile::Gfx942) {
    return {"Emulated gfx942", 150, false, shader::Processor::kGfx942, 90402, 0x74a1};
  }
  return {"Emulated gfx90a", 92, false};
}

}  // namespace hipshot::emulator
