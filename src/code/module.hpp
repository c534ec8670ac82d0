// The handles that programs hold to code objects and to kernels.
//
// Threading: any thread may call it, and the two lookups take no lock.

#pragma once

#include "base/handle_table.hpp"
#include "code/bytes.hpp"
#include "code/code_object.hpp"

namespace hipshot::code {

// Loads a copy of the code in `packed`, an offload bundle or a code object, that suits the GPU.
hipModule_t loadModule(device::Device& device, Bytes packed);
hipModule_t loadModuleFile(device::Device& device, const char* path);
CodeObject* findModule(hipModule_t handle);
// The GPU must have finished the module's eager launches. Code that a graph holds stays loaded.
void unloadModule(hipModule_t liveHandle);

// The same each time, until the handles of the kernel's code object are revoked.
hipFunction_t handleOf(const Kernel& kernel);
void revokeFunctions(const CodeObject& code);

namespace detail {
inline constinit HandleTable<Kernel, hipFunction_t, HandleKind::Function> functions;
}

inline const Kernel* findFunction(const void* handle) {
  return detail::functions.find(static_cast<hipFunction_t>(const_cast<void*>(handle)));
}

}  // namespace hipshot::code
