// The emulated machine as sysfs describes it: node 0 is the CPU, and the GPUs follow.
#pragma once

#include <map>
#include <string>

#include "options.hpp"

namespace hipshot::emulator {

inline constexpr int kFirstRenderMinor = 128;

// The contents of the files that the kernel driver publishes, by absolute path.
std::map<std::string, std::string> systemFiles(const Options& options);

}  // namespace hipshot::emulator
