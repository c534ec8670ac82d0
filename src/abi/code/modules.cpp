// The entry points that bring device code in and take it out again, and that find its variables.

#include "abi/call.hpp"
#include "channel/channel.hpp"
#include "code/code_object.hpp"
#include "code/module.hpp"
#include "code/registry.hpp"
#include "code/variables.hpp"
#include "device/fault.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// Static constructors and destructors cannot be told of a failure, and most need no GPU.
template <class Body>
void callUnchecked(Body body,
                   std::source_location where = std::source_location::current()) noexcept {
  try {
    body();
  } catch (...) {
    std::ignore = failureOf(where.function_name());
  }
}

code::CodeObject& moduleOf(hipModule_t handle) {
  code::CodeObject* module = code::findModule(handle);
  require(module != nullptr, handle == nullptr ? hipErrorInvalidHandle : hipErrorNotFound,
          "no module has that handle");
  return *module;
}

const char* checkedName(const char* name) {
  require(name != nullptr && *name != '\0', "a name is null or empty");
  return name;
}

std::span<std::byte> variableOf(const void* symbol) {
  const std::span<std::byte> variable = code::findVariable(symbol, currentDevice());
  require(variable.data() != nullptr, hipErrorInvalidSymbol, "the symbol is no device variable");
  return variable;
}

}  // namespace

// What the compiler calls. It takes the fat binary for an opaque pointer.
extern "C" {

code::FatBinary* HIPSHOT_BODY(__hipRegisterFatBinary)(const void* wrapper) {
  code::FatBinary* binary = nullptr;
  callUnchecked([&] { binary = &code::registerFatBinary(wrapper); });
  return binary;
}

void HIPSHOT_BODY(__hipRegisterFunction)(code::FatBinary* binary, const void* stub,
                                         char* /*deviceFunction*/, const char* name,
                                         unsigned /*threadLimit*/, void* /*threadId*/,
                                         void* /*blockId*/, dim3* /*block*/, dim3* /*grid*/,
                                         int* /*waveSize*/) {
  callUnchecked([&] { code::registerKernel(deref(binary), stub, name); });
}

void HIPSHOT_BODY(__hipRegisterVar)(code::FatBinary* binary, void* shadow, char* /*hostName*/,
                                    char* name, int /*isExtern*/, size_t /*size*/,
                                    int /*isConstant*/, int /*isGlobal*/) {
  callUnchecked([&] { code::registerVariable(deref(binary), shadow, name); });
}

void HIPSHOT_BODY(__hipRegisterSurface)(code::FatBinary* binary, void* shadow, char* /*hostName*/,
                                        char* name, int /*type*/, int /*isExtern*/) {
  callUnchecked([&] { code::registerVariable(deref(binary), shadow, name); });
}

void HIPSHOT_BODY(__hipRegisterTexture)(code::FatBinary* binary, void* shadow, char* /*hostName*/,
                                        char* name, int /*type*/, int /*isNormalized*/,
                                        int /*isExtern*/) {
  callUnchecked([&] { code::registerVariable(deref(binary), shadow, name); });
}

// The storage is page-aligned.
void HIPSHOT_BODY(__hipRegisterManagedVar)(code::FatBinary* binary, void** pointer,
                                           void* initialValue, const char* name, size_t size,
                                           unsigned /*alignment*/) {
  callUnchecked([&] {
    code::registerManagedVariable(deref(binary), pointer,
                                  {static_cast<std::byte*>(initialValue), size}, name);
  });
}

// At exit the code stays, for the static destructors that have yet to run.
void HIPSHOT_BODY(__hipUnregisterFatBinary)(code::FatBinary* binary) {
  if (device::belongsToParent()) return;
  callUnchecked([&] {
    for (device::Device* user : code::usersOf(deref(binary)))
      channel::Channel::synchronizeAll(*user);
  });
  if (code::isExiting()) return;
  callUnchecked([&] { code::unregisterFatBinary(deref(binary)); });  // even after a fault
}

}  // extern "C"

hipError_t hipGetSymbolAddress(void** address, const void* symbol) {
  return call([&] {
    void*& result = deref(address);
    result = variableOf(symbol).data();
  });
}

hipError_t hipGetSymbolSize(size_t* size, const void* symbol) {
  return call([&] {
    size_t& result = deref(size);
    result = variableOf(symbol).size();
  });
}

hipError_t hipModuleLoad(hipModule_t* module, const char* path) {
  return call([&] {
    hipModule_t& result = deref(module);
    result = code::loadModuleFile(currentDevice(), checkedName(path));
  });
}

hipError_t hipModuleLoadData(hipModule_t* module, const void* image) {
  return call([&] {
    require(module != nullptr && image != nullptr, "a required pointer is null");
    *module = code::loadModule(currentDevice(), code::unsizedBytes(image));
  });
}

// The options steer a compiler, and a code object needs none.
hipError_t hipModuleLoadDataEx(hipModule_t* module, const void* image, unsigned /*optionCount*/,
                               hipJitOption* /*options*/, void** /*values*/) {
  return hipModuleLoadData(module, image);
}

hipError_t hipModuleUnload(hipModule_t module) {
  return call([&] {
    channel::Channel::synchronizeAll(moduleOf(module).device());
    code::unloadModule(module);
  });
}

hipError_t hipModuleGetFunction(hipFunction_t* function, hipModule_t module, const char* name) {
  return call([&] {
    hipFunction_t& result = deref(function);
    const std::string wanted = checkedName(name);
    const code::Kernel* kernel = moduleOf(module).findKernel(wanted);
    // Libraries try each of their modules in turn, so a miss should not cost an exception.
    if (kernel == nullptr) return hipErrorNotFound;
    result = code::handleOf(*kernel);
    return hipSuccess;
  });
}

hipError_t hipModuleGetGlobal(hipDeviceptr_t* address, size_t* size, hipModule_t module,
                              const char* name) {
  return call([&] {
    require(address != nullptr || size != nullptr, "there is nowhere to put the result");
    const std::string wanted = checkedName(name);
    const std::span<std::byte> variable = moduleOf(module).findVariable(wanted);
    if (variable.data() == nullptr) return hipErrorNotFound;
    if (address != nullptr) *address = variable.data();
    if (size != nullptr) *size = variable.size();
    return hipSuccess;
  });
}
