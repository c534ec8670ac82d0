#include "code/registry.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "base/utility.hpp"
#include "code/code_object.hpp"
#include "code/module.hpp"
#include "code/variables.hpp"

namespace hipshot::code {

struct FatBinary {
  // What the compiler passes to __hipRegisterFatBinary.
  struct Wrapper {
    static constexpr uint32_t kPlain = 0x48495046;
    static constexpr uint32_t kKpack = 0x4b504948;

    uint32_t magic;
    uint32_t version;
    const void* packed;
  };

  struct Symbol {
    const void* onHost;
    const char* name;
  };

  struct Managed {
    const char* name;
    void** pointer;
    std::span<std::byte> hostStorage;
    Ref<ManagedVariable> storage;
  };

  struct Load {
    Ref<CodeObject> code;
    std::optional<Error> failure;  // Code that is refused is unpacked only once.
  };

  CodeObject& on(device::Device& device);
  Ref<CodeObject> load(device::Device& device) const;

  const Wrapper* wrapper;
  std::vector<Symbol> kernels;
  std::vector<Symbol> variables;
  std::vector<Managed> managed;
  std::map<int, Load> loads;  // by device
};

namespace {

constinit std::atomic<bool> exiting = false;

// The compiler unregisters a binary from an exit handler, both at exit and at dlclose. Handlers
// run latest first and this library is never closed, so one of ours that is younger tells which.
void watchForExit() {
  [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
}

}  // namespace

bool isExiting() { return exiting; }

Ref<CodeObject> FatBinary::load(device::Device& device) const {
  watchForExit();
  if (wrapper->magic == Wrapper::kKpack) {
    refuseCode(
        "the device code is in external kpack archives, which are not supported; use a build of "
        "the library that contains its kernels");
  }
  if (wrapper->magic != Wrapper::kPlain || wrapper->version != 1 || wrapper->packed == nullptr) {
    refuseCode("the device code is wrapped in an unknown way");
  }
  auto code = makeRef<CodeObject>(device, Image::select(unsizedBytes(wrapper->packed), device.isa));
  for (const Managed& variable : managed) code->bindManaged(variable.name, variable.storage);
  return code;
}

CodeObject& FatBinary::on(device::Device& device) {
  Load& attempt = loads[device.ordinal];
  if (attempt.failure) throw Error(*attempt.failure);
  try {
    if (!attempt.code) attempt.code = load(device);
  } catch (const Error& refusal) {
    attempt.failure = refusal;
    throw;
  }
  return *attempt.code;
}

namespace {

struct Registry {
  struct Entry {
    FatBinary* binary;
    const char* name;
  };
  using Index = std::unordered_map<const void*, Entry>;

  // A template's host symbol can be in several binaries. The oldest that is left serves it.
  const Entry* find(const Index& index, const void* onHost) {
    for (; indexed < binaries.size(); ++indexed) {
      FatBinary* binary = binaries[indexed].get();
      for (const auto [stub, name] : binary->kernels) kernels.try_emplace(stub, binary, name);
      for (const auto [shadow, name] : binary->variables) {
        variables.try_emplace(shadow, binary, name);
      }
    }
    const auto found = index.find(onHost);
    return found == index.end() ? nullptr : &found->second;
  }

  // Binaries come and go at the end of the list.
  size_t positionOf(const FatBinary& binary) const {
    size_t position = binaries.size() - 1;
    while (binaries[position].get() != &binary) --position;
    return position;
  }

  // Another thread's lookup may have indexed a binary whose symbols are still being registered.
  void markChanged(const FatBinary& binary) { indexed = std::min(indexed, positionOf(binary)); }

  std::mutex mutex;
  std::vector<std::unique_ptr<FatBinary>> binaries;
  size_t indexed = 0;  // The symbols of this many binaries are in the indexes.
  Index kernels;
  Index variables;
};

}  // namespace

FatBinary& registerFatBinary(const void* wrapper) {
  require(wrapper != nullptr, "the fat binary is null");
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  return *registry.binaries.emplace_back(
      std::make_unique<FatBinary>(static_cast<const FatBinary::Wrapper*>(wrapper)));
}

void registerKernel(FatBinary& binary, const void* stub, const char* name) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  binary.kernels.push_back({stub, name});
  registry.markChanged(binary);
}

void registerVariable(FatBinary& binary, const void* shadow, const char* name) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  binary.variables.push_back({shadow, name});
  registry.markChanged(binary);
}

void registerManagedVariable(FatBinary& binary, void** pointer, std::span<std::byte> initialValue,
                             const char* name) {
  *pointer = initialValue.data();  // Host code works even if there is no GPU.
  auto storage = makeRef<ManagedVariable>(device::at(0), initialValue.size());
  std::ranges::copy(initialValue, storage->bytes().data());
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  binary.managed.push_back({name, pointer, initialValue, storage});
  *pointer = storage->bytes().data();
  binary.variables.push_back({*pointer, name});
  registry.markChanged(binary);
}

std::vector<device::Device*> usersOf(const FatBinary& binary) {
  const std::scoped_lock lock(immortal<Registry>().mutex);
  // Any kernel may have been given the address of a managed variable.
  if (!binary.managed.empty()) return {device::all().begin(), device::all().end()};
  std::vector<device::Device*> users;
  for (const auto& [ordinal, attempt] : binary.loads) {
    if (attempt.code) users.push_back(&attempt.code->device());
  }
  return users;
}

void unregisterFatBinary(FatBinary& binary) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  for (const auto& [ordinal, attempt] : binary.loads) {
    if (!attempt.code) continue;
    revokeFunctions(*attempt.code);
    StubCache& cache = detail::stubCaches[ordinal];
    for (const FatBinary::Symbol& symbol : binary.kernels) {
      if (cache.find(symbol.onHost) != nullptr) cache.store(symbol.onHost, nullptr);
    }
  }
  // Static destructors may still use these.
  for (const FatBinary::Managed& variable : binary.managed) {
    std::ranges::copy(variable.storage->bytes(), variable.hostStorage.data());
    *variable.pointer = variable.hostStorage.data();
  }
  registry.indexed = 0;
  registry.kernels = Registry::Index();
  registry.variables = Registry::Index();
  registry.binaries.erase(registry.binaries.begin() +
                          static_cast<ptrdiff_t>(registry.positionOf(binary)));
}

const char* kernelNameOf(const void* stub) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const Registry::Entry* entry = registry.find(registry.kernels, stub);
  return entry == nullptr ? nullptr : entry->name;
}

const Kernel* detail::loadKernel(const void* stub, device::Device& device) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const Registry::Entry* entry = registry.find(registry.kernels, stub);
  if (entry == nullptr) return nullptr;
  const Kernel* kernel = entry->binary->on(device).findKernel(entry->name);
  if (kernel == nullptr) {
    fail(hipErrorInvalidDeviceFunction,
         fmt::format("the code for {} lacks the kernel {}", device.isa.processor, entry->name));
  }
  stubCaches[device.ordinal].store(stub, kernel);
  return kernel;
}

std::span<std::byte> findVariable(const void* symbol, device::Device& device) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const Registry::Entry* entry = registry.find(registry.variables, symbol);
  if (entry == nullptr) return {};
  return entry->binary->on(device).findVariable(entry->name);
}

}  // namespace hipshot::code
