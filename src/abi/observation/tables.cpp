#include "abi/observation/tables.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "abi/observation/late_tool.hpp"
#include "abi/release.hpp"
#include "base/observers.hpp"
#include "base/rocm_library.hpp"
#include "device/properties.hpp"

namespace hipshot::abi {
namespace {

// A tool that is starting may call HIP, so the mutex is recursive.
struct Registration {
  std::recursive_mutex mutex;
  bool hasBegun = false;
  std::atomic<bool> isDone = false;
};
constinit Registration ofRuntime;
constinit Registration ofCompiler;

template <class Table>
std::span<AnyFunction> slotsOf(Table& table) {
  return {reinterpret_cast<AnyFunction*>(&table.size + 1), sizeof(Table) / sizeof(AnyFunction) - 1};
}

template <class Table>
bool holds(Table& table, const void* slot) {
  return slot >= &table && slot < &table + 1;
}

Registration& registrationOf(const EntryPoint& entry) {
  return holds<HipCompilerDispatchTable>(tables, entry.slot) ? ofCompiler : ofRuntime;
}

uint32_t version() {
  return release::kVersion / 10'000'000 * 10'000 + release::kVersion / 100'000 % 100 * 100;
}

// Without rocprofiler-register there can be no tool.
template <class Table>
void offer(const char* name, Table& table) {
  table.size = sizeof table;
  void* library = openRocmLibrary("librocprofiler-register.so", {0});
  if (library == nullptr) return;
  using Register = int (*)(const char* name, uint32_t (*version)(), uint32_t libraryVersion,
                           void** tables, uint64_t count, uint64_t* id);
  const auto registerTable =
      reinterpret_cast<Register>(dlsym(library, "rocprofiler_register_library_api_table"));
  void* address = &table;
  uint64_t id = 0;
  if (registerTable(name, version, version(), &address, 1, &id) == 0) {
    setObserver(Observer::Tool, true);
  }
}

hipError_t refuse() { return hipErrorNotSupported; }

// The headers have slots for a call or two that no library exports.
template <class Table>
void fill(Table& table, std::span<const EntryPoint> all) {
  std::ranges::fill(slotsOf(table), reinterpret_cast<AnyFunction>(refuse));
  for (const EntryPoint& entry : all) {
    if (holds(table, entry.slot)) *static_cast<AnyFunction*>(entry.slot) = entry.body;
  }
}

// It tells a tool which of the machine's GPUs the ordinals stand for.
void reportDevices() {
  if (tables.__hipReportDevices_fn == nullptr) return;
  std::vector<hipUUID> uuids;
  for (device::Device* gpu : device::all()) uuids.push_back(device::propertiesOf(*gpu).hip.uuid);
  tables.__hipReportDevices_fn(uuids.size(), uuids.data());
}

}  // namespace

bool isRegistered(const EntryPoint& entry) noexcept {
  return entry.slot == nullptr || registrationOf(entry).isDone.load(std::memory_order_acquire);
}

void registerTableOf(const EntryPoint& entry, std::span<const EntryPoint> all) noexcept {
  Registration& registration = registrationOf(entry);
  const std::scoped_lock lock(registration.mutex);
  if (std::exchange(registration.hasBegun, true)) return;
  try {
    if (&registration == &ofCompiler) {
      fill<HipCompilerDispatchTable>(tables, all);
      offer<HipCompilerDispatchTable>("hip_compiler", tables);
    } else {
      fill<HipDispatchTable>(tables, all);
      offer<HipDispatchTable>("hip", tables);
      offer<HipToolsDispatchTable>("hip_tools", tables);
      reportDevices();
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call itself fails alike.
  }
  registration.isDone.store(true, std::memory_order_release);
}

void noticeLateTool() noexcept {
  if (std::atomic_ref(tables.hipGraphLaunch_fn).load(std::memory_order_relaxed) ==
          &hipGraphLaunch ||
      isObservedBy(Observer::Tool)) [[likely]] {
    return;
  }
  setObserver(Observer::Tool, true);
  try {
    reportDevices();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the launch does not need it.
  }
}

}  // namespace hipshot::abi
