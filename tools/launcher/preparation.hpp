// All that comes before a user's program starts.

#pragma once

#include "format_probe.hpp"
#include "runtime.hpp"

namespace hipshot::tools {

// runtimeEnvironment(), once hipshot knows which packet format the GPUs take.
inline Environment prepareRuntime(Runtime runtime, const Emulation& emulation,
                                  std::span<const std::filesystem::path> wrappers = {}) {
  Environment environment = runtimeEnvironment(runtime, emulation, wrappers);
  if (runtime == Runtime::Hipshot) probeFormat4Once(emulation);
  return environment;
}

}  // namespace hipshot::tools
