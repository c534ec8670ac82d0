// The kind of GPU that is emulated.
#pragma once

#include <cstdint>

#include "options.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

inline constexpr uint32_t kFirstGpuId = 1000;
inline constexpr uint32_t kLdsBytes = 64 << 10;

// What sets the profiles apart. Programs may cache facts about a GPU by its name and firmware.
struct Product {
  bool isRdna() const { return shader::isRdna(processor); }

  const char* name;
  unsigned firmwareVersion;
  bool takesExtDispatch = false;
  shader::Processor processor = shader::Processor::kGfx90a;
  unsigned targetVersion = 90010;
  unsigned pciDevice = 0x740f;
  bool hasScratchReclaim = false;
  unsigned family = 141;  // AMDGPU_FAMILY_*
  uint32_t maxScratchPerWave = 8191 * 1024;
};

Product productOf(Profile profile);

uint64_t hostMemoryBytes();
// Of each GPU.
uint64_t deviceMemoryBytes(const Options& options);

}  // namespace hipshot::emulator
