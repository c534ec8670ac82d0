#include "code/module.hpp"

#include "base/utility.hpp"
#include "code/bundle.hpp"
#include "code/code_object.hpp"
#include "code/mapped_file.hpp"

namespace hipshot::code {
namespace {

constinit HandleTable<CodeObject, hipModule_t, HandleKind::Module> modules;

struct IssuedFunctions {
  std::mutex mutex;
  std::unordered_map<const CodeObject*, std::unordered_map<const Kernel*, hipFunction_t>> byOwner;
};

}  // namespace

hipModule_t loadModule(device::Device& device, Bytes packed) {
  auto code = makeRef<CodeObject>(device, unpack(packed, device.isa).owned());
  code->allocateManaged();
  hipModule_t handle = code->module = modules.insert(code.get());
  code->retain();
  return handle;
}

hipModule_t loadModuleFile(device::Device& device, const char* path) {
  return loadModule(device, MappedFile(path).bytes());
}

CodeObject* findModule(hipModule_t handle) { return modules.find(handle); }

void unloadModule(hipModule_t liveHandle) {
  const auto code = Ref<CodeObject>::adopt(modules.find(liveHandle));
  modules.erase(liveHandle);
  revokeFunctions(*code);
}

hipFunction_t handleOf(const Kernel& kernel) {
  auto& issued = immortal<IssuedFunctions>();
  const std::scoped_lock lock(issued.mutex);
  hipFunction_t& handle = issued.byOwner[&CodeObject::of(kernel)][&kernel];
  if (handle == nullptr) handle = detail::functions.insert(const_cast<Kernel*>(&kernel));
  return handle;
}

void revokeFunctions(const CodeObject& code) {
  auto& issued = immortal<IssuedFunctions>();
  const std::scoped_lock lock(issued.mutex);
  const auto handles = issued.byOwner.extract(&code);
  if (handles.empty()) return;
  for (const auto& [kernel, handle] : handles.mapped()) {
    if (handle != nullptr) detail::functions.erase(handle);
  }
}

}  // namespace hipshot::code
