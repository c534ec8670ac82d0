#include "code/registry.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <shared_mutex>

#include "base/utility.hpp"
#include "code/module.hpp"
#include "code/symbol_names.hpp"
#include "code/variables.hpp"
#include "code/wrapped_code.hpp"

namespace hipshot::code {

struct FatBinary {
  struct Symbol {
    const void* onHost;
    const char* name;
  };

  struct Managed {
    void** pointer;
    std::span<std::byte> hostStorage;
    Ref<ManagedVariable> storage;
  };

  explicit FatBinary(const void* wrapper) : code(wrapper), names(wrapper) {}

  WrappedCode code;
  // Shared by those who use the code outside the registry's lock. Unregistering waits for them.
  std::shared_mutex inUse;

  // These are under the registry's lock.
  SymbolNames names;
  std::vector<Symbol> kernels;
  std::vector<Symbol> variables;
  std::vector<Managed> managed;
};

namespace {

constinit std::atomic<bool> exiting = false;

// The compiler unregisters a binary from an exit handler, both at exit and at dlclose. Handlers
// run latest first and this library is never closed, so one of ours that is younger tells which.
void watchForExit() {
  [[maybe_unused]] static const int registered = std::atexit([] { exiting = true; });
}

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

// A registered symbol, whose binary stays while this lives. Loading code can take seconds, so it
// does not hold the registry's lock.
struct Lookup {
  Lookup(Registry::Index Registry::* index, const void* onHost) {
    auto& registry = immortal<Registry>();
    const std::scoped_lock lock(registry.mutex);
    const Registry::Entry* entry = registry.find(registry.*index, onHost);
    if (entry == nullptr) return;
    watchForExit();
    // This always succeeds: nobody asks for sole use of a binary that is still listed.
    hold = std::shared_lock(entry->binary->inUse, std::try_to_lock);
    code = &entry->binary->code;
    name = entry->name;
  }

  std::shared_lock<std::shared_mutex> hold;
  WrappedCode* code = nullptr;  // null for an unknown symbol
  const char* name = nullptr;
};

}  // namespace

bool isExiting() { return exiting; }

FatBinary& registerFatBinary(const void* wrapper) {
  require(wrapper != nullptr, "the fat binary is null");
  auto binary = std::make_unique<FatBinary>(wrapper);
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  return *registry.binaries.emplace_back(std::move(binary));
}

void registerKernel(FatBinary& binary, const void* stub, const char* name) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  binary.kernels.push_back({stub, binary.names.keep(name)});
  registry.markChanged(binary);
}

void registerVariable(FatBinary& binary, const void* shadow, const char* name) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  binary.variables.push_back({shadow, binary.names.keep(name)});
  registry.markChanged(binary);
}

void registerManagedVariable(FatBinary& binary, void** pointer, std::span<std::byte> initialValue,
                             const char* name) {
  *pointer = initialValue.data();  // Host code works even if there is no GPU.
  auto storage = makeRef<ManagedVariable>(device::at(0), initialValue.size());
  std::ranges::copy(initialValue, storage->bytes().data());
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  name = binary.names.keep(name);
  binary.code.addManaged(name, storage);
  binary.managed.push_back({pointer, initialValue, storage});
  *pointer = storage->bytes().data();
  binary.variables.push_back({*pointer, name});
  registry.markChanged(binary);
}

std::vector<device::Device*> usersOf(const FatBinary& binary) {
  const std::scoped_lock lock(immortal<Registry>().mutex);
  // Any kernel may have been given the address of a managed variable.
  if (!binary.managed.empty()) return {device::all().begin(), device::all().end()};
  std::vector<device::Device*> users;
  for (const CodeObject* code : binary.code.loaded()) users.push_back(&code->device());
  return users;
}

void unregisterFatBinary(FatBinary& binary) {
  auto& registry = immortal<Registry>();
  std::unique_ptr<FatBinary> removed;  // Its code is unloaded last, outside the lock.
  std::unique_lock lock(registry.mutex);
  const auto place =
      registry.binaries.begin() + static_cast<ptrdiff_t>(registry.positionOf(binary));
  removed = std::move(*place);
  registry.binaries.erase(place);
  registry.indexed = 0;
  registry.kernels = Registry::Index();
  registry.variables = Registry::Index();
  lock.unlock();

  const std::scoped_lock unused(binary.inUse);
  lock.lock();
  for (const CodeObject* code : binary.code.loaded()) {
    revokeFunctions(*code);
    StubCache& cache = detail::stubCaches[code->device().ordinal];
    for (const FatBinary::Symbol& symbol : binary.kernels) {
      if (cache.find(symbol.onHost) != nullptr) cache.store(symbol.onHost, nullptr);
    }
  }
  // Static destructors may still use these.
  for (const FatBinary::Managed& variable : binary.managed) {
    std::ranges::copy(variable.storage->bytes(), variable.hostStorage.data());
    *variable.pointer = variable.hostStorage.data();
  }
}

const char* kernelNameOf(const void* stub) {
  auto& registry = immortal<Registry>();
  const std::scoped_lock lock(registry.mutex);
  const Registry::Entry* entry = registry.find(registry.kernels, stub);
  return entry == nullptr ? nullptr : entry->name;
}

const Kernel* detail::loadKernel(const void* stub, device::Device& device) {
  const Lookup symbol(&Registry::kernels, stub);
  if (symbol.code == nullptr) return nullptr;
  const Kernel* kernel = symbol.code->on(device).findKernel(symbol.name);
  if (kernel == nullptr) {
    fail(hipErrorInvalidDeviceFunction,
         fmt::format("the code for {} lacks the kernel {}", device.isa.processor, symbol.name));
  }
  const std::scoped_lock lock(immortal<Registry>().mutex);
  stubCaches[device.ordinal].store(stub, kernel);
  return kernel;
}

std::span<std::byte> findVariable(const void* symbol, device::Device& device) {
  const Lookup variable(&Registry::variables, symbol);
  if (variable.code == nullptr) return {};
  return variable.code->on(device).findVariable(variable.name);
}

}  // namespace hipshot::code
