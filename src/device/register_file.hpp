#pragma once

#include <cstdint>

#include "device/isa.hpp"

namespace hipshot::device {

// A SIMD's vector registers, as one work-item of a wave of the native size sees them.
struct RegisterFile {
  uint32_t count;
  uint32_t granule;
};

inline RegisterFile vectorRegistersOf(const Isa& isa) {
  if (isa.major < 10) {
    const bool sharesWithMatrixCores = isa.processor == "gfx90a" || isa.minor >= 4;
    return sharesWithMatrixCores ? RegisterFile{512, 8} : RegisterFile{256, 4};
  }
  if (isa.processor == "gfx1100" || isa.processor == "gfx1101" || isa.processor == "gfx1151" ||
      (isa.major == 12 && isa.minor == 0)) {
    return {1536, 24};
  }
  return {1024, isa.isAtLeast(10, 3) ? 16U : 8U};
}

}  // namespace hipshot::device
