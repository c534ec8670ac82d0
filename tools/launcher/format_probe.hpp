// Finds out whether the GPUs take ext dispatch format 4, for the library to read from the cache.

#pragma once

#include "runtime.hpp"

namespace hipshot::tools {

// Tries one such packet, in a child process, on each kind of GPU that may take it and has no cached
// answer. With every answer cached this reads a few small files and starts nothing. An attempt that
// proves nothing leaves the answer unknown.
void probeFormat4Once(const Emulation& emulation);

}  // namespace hipshot::tools
