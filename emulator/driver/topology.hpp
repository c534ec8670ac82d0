// The emulated machine as sysfs describes it: node 0 is the CPU, and the GPUs follow.
#pragma once

#include "driver/system_files.hpp"
#include "options.hpp"

namespace hipshot::emulator {

inline constexpr int kFirstRenderMinor = 128;

FileTree describeMachine(const Options& options);

}  // namespace hipshot::emulator
