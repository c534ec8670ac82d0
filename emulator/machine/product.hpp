// The kind of GPU that is emulated.
#pragma once

#include <cstdint>

#include "options.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

inline constexpr uint32_t kFirstGpuId = 1000;
inline constexpr uint64_t kVramBytes = uint64_t{16} << 30;
inline constexpr uint32_t kLdsBytes = 64 << 10;

// What sets the profiles apart. Programs may cache facts about a GPU by its name and firmware.
struct Product {
  const char* name;
  unsigned firmwareVersion;
  bool takesExtDispatch;
  shader::Processor processor = shader::Processor::kGfx90a;
  unsigned targetVersion = 90010;
  unsigned pciDevice = 0x740f;
  bool hasScratchReclaim = false;
};

Product productOf(Profile profile);

}  // namespace hipshot::emulator
