// Starting hipshot-probe, which does the command's work with GPUs.

#pragma once

#include "runtime.hpp"

namespace hipshot::tools {

inline constexpr const char* kFormatVariable = "HIPSHOT_DISPATCH_FORMAT";

// How hipshot-probe ends when a dispatch was submitted and then reported as failed.
inline constexpr int kProbeDispatchFailed = 3;

// The first ISA that may take format 4, gfx12.5, as the kernel driver numbers it.
inline constexpr unsigned kFirstFormat4Target = 120500;

struct Gpu {
  std::string ordinal;
  std::string identity;  // as device::gpuIdentity() gives it
  std::string silicon;   // as device::identityOfSilicon() does
  bool mayTakeExtFormats;
  bool mayTakePm4;
};

// `task` is one of those in probe/main.cpp. The time limit allows for a slow start and little work.
Command probeCommand(Runtime runtime, const Emulation& emulation, std::vector<std::string> task,
                     Environment settings = {});

// The first GPU of each kind of silicon; none if the probe fails.
std::vector<Gpu> kindsOfGpu(const Emulation& emulation);

}  // namespace hipshot::tools
