// The emulated machine as sysfs describes it: node 0 is the CPU, and the GPUs follow.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "options.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

inline constexpr uint32_t kFirstGpuId = 1000;
inline constexpr int kFirstRenderMinor = 128;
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
};

Product productOf(Profile profile);

// The contents of the files that the kernel driver publishes, by absolute path.
std::map<std::string, std::string> systemFiles(const Options& options);

}  // namespace hipshot::emulator
