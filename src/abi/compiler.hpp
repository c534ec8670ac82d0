// ROCm's run-time compiler, libhiprtc, which is loaded when a program first needs it.

#pragma once

namespace hipshot::abi {

// Null, after a message, if the library cannot be loaded.
void* findInCompiler(const char* entryPoint);

}  // namespace hipshot::abi
