#include "code/module.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/utility.hpp"
#include "code/code_object.hpp"

namespace hipshot::code {
namespace {

constinit HandleTable<CodeObject, hipModule_t, HandleKind::Module> modules;

struct IssuedFunctions {
  std::mutex mutex;
  std::unordered_map<const CodeObject*, std::unordered_map<const Kernel*, hipFunction_t>> byOwner;
};

// A bundle for many GPUs is large, and only one entry of it is read.
class MappedFile {
 public:
  explicit MappedFile(const char* path) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) {
      fail(hipErrorFileNotFound, fmt::format("cannot open {}: {}", path, std::strerror(errno)));
    }
    struct stat status = {};
    if (fstat(file, &status) == 0) {
      size_ = status.st_size;
      address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
    }
    close(file);
    if (address_ == MAP_FAILED) {
      fail(hipErrorInvalidImage, fmt::format("{} is empty, or not a plain file", path));
    }
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() { munmap(address_, size_); }

  Bytes bytes() const { return {static_cast<const std::byte*>(address_), size_}; }

 private:
  void* address_ = MAP_FAILED;
  size_t size_ = 0;
};

}  // namespace

hipModule_t loadModule(device::Device& device, Bytes packed) {
  auto code = makeRef<CodeObject>(device, Image::select(packed, device.isa).owned());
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
  hipFunction_t& handle = issued.byOwner[&kernel.owner][&kernel];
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
