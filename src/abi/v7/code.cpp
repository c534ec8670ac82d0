// ROCm 7's launches with attributes, and its libraries. A library is a module of the GPU that was
// current when it was loaded, and its kernels are that module's functions.

#include <span>

#include "abi/code/kernel_launch.hpp"
#include "abi/handles.hpp"
#include "code/code_object.hpp"
#include "code/module.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// The other attributes that HIP knows are hints, which change no result.
template <class Config>
bool isCooperative(const Config& config) {
  require(config.attrs != nullptr || config.numAttrs == 0, "the attributes are missing");
  bool cooperative = false;
  for (const hipLaunchAttribute& attribute : std::span(config.attrs, config.numAttrs)) {
    switch (attribute.id) {
      case hipLaunchAttributeCooperative: cooperative = attribute.val.cooperative != 0; break;
      case hipLaunchAttributeAccessPolicyWindow:
      case hipLaunchAttributePriority:
      case hipLaunchAttributeMemSyncDomain:
      case hipLaunchAttributeMemSyncDomainMap: break;
      default: fail(hipErrorInvalidValue, "launches have no such attribute");
    }
  }
  return cooperative;
}

void launch(LaunchApi api, hipStream_t handle, const LaunchRequest& request) {
  stream::Stream& stream = streamOf(handle, hipErrorInvalidValue);
  stream.submit(PackedLaunch(api, stream.device(), request).operation());
}

hipModule_t moduleOf(hipLibrary_t library) { return reinterpret_cast<hipModule_t>(library); }

}  // namespace

hipError_t hipLaunchKernelExC(const hipLaunchConfig_t* config, const void* function,
                              void** arguments) {
  return call([&] {
    require(config != nullptr, hipErrorInvalidConfiguration, "the configuration is null");
    const bool cooperative = isCooperative(*config);
    launch(cooperative ? LaunchApi::Cooperative : LaunchApi::Runtime, config->stream,
           {function, config->gridDim, config->blockDim, config->dynamicSmemBytes, arguments,
            nullptr, cooperative});
  });
}

hipError_t hipDrvLaunchKernelEx(const HIP_LAUNCH_CONFIG* config, hipFunction_t function,
                                void** arguments, void** extra) {
  return call([&] {
    const HIP_LAUNCH_CONFIG& shape = deref(config);
    launch(LaunchApi::Module, shape.hStream,
           {.function = function,
            .grid = {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
            .block = {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
            .dynamicGroupBytes = shape.sharedMemBytes,
            .parameters = arguments,
            .extra = extra,
            .cooperative = isCooperative(shape)});
  });
}

hipError_t hipModuleLoadFatBinary(hipModule_t* module, const void* bundle) {
  return hipModuleLoadData(module, bundle);
}

hipError_t hipModuleGetFunctionCount(unsigned* count, hipModule_t module) {
  return call([&] {
    const code::CodeObject* code = code::findModule(module);
    require(code != nullptr, hipErrorInvalidHandle, "no module has that handle");
    deref(count) = code->kernelCount();
  });
}

// The options that follow steer a compiler or permit a saving, so they need no action. HIP's 7.x
// headers disagree on their types, so these definitions take the symbols and not the prototypes.
hipError_t loadLibraryData(hipLibrary_t* library, const void* image) asm("hipLibraryLoadData");
hipError_t loadLibraryData(hipLibrary_t* library, const void* image) {
  return hipModuleLoadData(reinterpret_cast<hipModule_t*>(library), image);
}

hipError_t loadLibraryFile(hipLibrary_t* library, const char* path) asm("hipLibraryLoadFromFile");
hipError_t loadLibraryFile(hipLibrary_t* library, const char* path) {
  return hipModuleLoad(reinterpret_cast<hipModule_t*>(library), path);
}

hipError_t hipLibraryUnload(hipLibrary_t library) { return hipModuleUnload(moduleOf(library)); }

hipError_t hipLibraryGetKernel(hipKernel_t* kernel, hipLibrary_t library, const char* name) {
  return hipModuleGetFunction(reinterpret_cast<hipFunction_t*>(kernel), moduleOf(library), name);
}

hipError_t hipLibraryGetKernelCount(unsigned* count, hipLibrary_t library) {
  return hipModuleGetFunctionCount(count, moduleOf(library));
}
