// ROCm 7's libraries, and its additions to modules. A library is a module of the GPU that was
// current when it was loaded, and has that module's handle.

#include <ranges>

#include "abi/call.hpp"
#include "abi/v7/later_calls.h"
#include "code/code_object.hpp"
#include "code/module.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

hipModule_t moduleOf(hipLibrary_t library) { return reinterpret_cast<hipModule_t>(library); }

// Some of stock's calls take a null library for a bad value, and not for a bad handle.
hipModule_t moduleOfGiven(hipLibrary_t library) {
  require(library != nullptr, "the library is null");
  return moduleOf(library);
}

code::CodeObject& codeOf(hipModule_t module) {
  code::CodeObject* code = code::findModule(module);
  require(code != nullptr, hipErrorInvalidHandle, "no module or library has that handle");
  return *code;
}

}  // namespace

hipError_t hipModuleLoadFatBinary(hipModule_t* module, const void* bundle) {
  return hipModuleLoadData(module, bundle);
}

hipError_t hipModuleGetFunctionCount(unsigned* count, hipModule_t module) {
  return call([&] { deref(count) = codeOf(module).kernelNames().size(); });
}

hipError_t hipModuleEnumerateFunctions(hipFunction_t* functions, unsigned room,
                                       hipModule_t module) {
  return call([&] {
    hipFunction_t* next = &deref(functions);
    code::CodeObject& code = codeOf(module);
    for (const std::string_view name : code.kernelNames() | std::views::take(room)) {
      *next++ = code::handleOf(*code.findKernel(std::string(name)));
    }
  });
}

// The options that follow steer a compiler or permit a saving, so they need no action. HIP's 7.x
// headers disagree on their types, so these definitions take the symbols and not the prototypes.
extern "C" hipError_t HIPSHOT_BODY(hipLibraryLoadData)(hipLibrary_t* library, const void* image) {
  return hipModuleLoadData(reinterpret_cast<hipModule_t*>(library), image);
}

extern "C" hipError_t HIPSHOT_BODY(hipLibraryLoadFromFile)(hipLibrary_t* library,
                                                           const char* path) {
  return hipModuleLoad(reinterpret_cast<hipModule_t*>(library), path);
}

hipError_t hipLibraryUnload(hipLibrary_t library) { return hipModuleUnload(moduleOf(library)); }

hipError_t hipLibraryGetKernel(hipKernel_t* kernel, hipLibrary_t library, const char* name) {
  return call([&] {
    return hipModuleGetFunction(reinterpret_cast<hipFunction_t*>(kernel), moduleOfGiven(library),
                                name);
  });
}

hipError_t hipLibraryGetKernelCount(unsigned* count, hipLibrary_t library) {
  return call([&] { return hipModuleGetFunctionCount(count, moduleOfGiven(library)); });
}

hipError_t hipLibraryEnumerateKernels(hipKernel_t* kernels, unsigned room, hipLibrary_t library) {
  return call([&] {
    return hipModuleEnumerateFunctions(reinterpret_cast<hipFunction_t*>(kernels), room,
                                       moduleOfGiven(library));
  });
}

hipError_t hipLibraryGetModule(hipModule_t* module, hipLibrary_t library) {
  return call([&] {
    codeOf(moduleOf(library));
    deref(module) = moduleOf(library);
  });
}

hipError_t hipLibraryGetGlobal(void** address, size_t* bytes, hipLibrary_t library,
                               const char* name) {
  return hipModuleGetGlobal(address, bytes, moduleOf(library), name);
}

hipError_t hipLibraryGetManaged(void** address, size_t* bytes, hipLibrary_t library,
                                const char* name) {
  return call([&] {
    require(name != nullptr && *name != '\0', "the name is null or empty");
    const std::string initialValue = name + std::string(code::ManagedVariable::kInitialValueSuffix);
    if (codeOf(moduleOf(library)).findVariable(initialValue).data() == nullptr) {
      return hipErrorNotFound;
    }
    return hipLibraryGetGlobal(address, bytes, library, name);
  });
}
