#include "code/code_object.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "base/utility.hpp"
#include "code/device_heap.hpp"
#include "code/elf.hpp"
#include "code/target.hpp"
#include "device/fault.hpp"
#include "device/loader.hpp"

namespace hipshot::code {
namespace {

using device::hasKind;
using device::symbolInfo;

// Registered, loaded as a module, or only held by a graph.
struct LiveObjects {
  std::mutex mutex;
  std::unordered_set<const CodeObject*> all;
};

// Nothing states the layout. But only the library with phases notes when it last rang the doorbell.
HostcallLayout hostcallLayoutOf(Bytes elf) {
  return hasLocalVariable(elf, "last_signal_time", sizeof(uint64_t)) ? HostcallLayout::Phases
                                                                     : HostcallLayout::Stacks;
}

void checkLoading(hsa_status_t status) {
  if (status == HSA_STATUS_SUCCESS || status == HSA_STATUS_ERROR_OUT_OF_RESOURCES) {
    return check(status, "load a code object");
  }
  const std::string cause = "ROCr refuses the code object: " + describe(status);
  if (status == HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS ||
      status == HSA_STATUS_ERROR_INVALID_ISA_NAME) {
    refuseCode(cause);
  }
  fail(hipErrorInvalidImage, cause);
}

}  // namespace

CodeObject::Loaded::~Loaded() {
  if (executable.handle != 0) hsa_executable_destroy(executable);
  if (reader.handle != 0) hsa_code_object_reader_destroy(reader);
}

CodeObject::CodeObject(device::Device& device, ObjectFile file)
    : device_(device),
      file_(std::move(file)),
      hostcallLayout_(hostcallLayoutOf(file_.elf())),
      metadata_(metadataNotesOf(file_.elf())),
      printfFormats_(parsePrintfFormats(metadata_.printfEntries)) {
  // ROCr checks the ELF header's target too, but does not say what it is.
  const std::optional<std::string_view> target = targetIn(metadata_.isaName.value_or(""));
  if (target && suitability(*target, device.isa) == 0) refuseTargets(*target, device.isa);
  load();
  enterVariables();
  auto& live = immortal<LiveObjects>();
  const std::scoped_lock lock(live.mutex);
  live.all.insert(this);
}

CodeObject::~CodeObject() {
  auto& live = immortal<LiveObjects>();
  const std::scoped_lock lock(live.mutex);
  live.all.erase(this);
}

void CodeObject::resetAllOn(device::Device& device) {
  auto& live = immortal<LiveObjects>();
  const std::scoped_lock lock(live.mutex);
  for (const CodeObject* code : live.all) {
    if (&code->device_ == &device) code->restoreVariables();
  }
  device::stateOf<DeviceHeap>(device).clear();
}

// Whole segments are copied, since a function's static variables have no symbols that ROCr knows.
void CodeObject::restoreVariables() const {
  for (const DataSegment& segment : dataSegmentsOf(file_.elf())) {
    std::byte* place = loaded_.base + segment.offset;
    check(
        hsa_memory_copy(place, device::hostCopyOf(reinterpret_cast<uint64_t>(place)), segment.size),
        "restore device variables");
  }
  for (const BoundManaged& variable : managed_) variable.bind();
}

void CodeObject::load() {
  device::throwIfFaulted();  // ROCr waits for the GPU to copy the code, which it may never do.
  const Bytes elf = file_.elf();
  checkLoading(hsa_code_object_reader_create_from_memory(elf.data(), elf.size(), &loaded_.reader));
  hsa_loaded_code_object_t object{};
  checkLoading(device::trimmingIfShort([&] {
    // A load that fails leaves its parts in the executable.
    if (loaded_.executable.handle != 0) {
      hsa_executable_destroy(std::exchange(loaded_.executable, {}));
    }
    checkLoading(hsa_executable_create_alt(
        HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, nullptr, &loaded_.executable));
    return hsa_executable_load_agent_code_object(loaded_.executable, device_.agent, loaded_.reader,
                                                 nullptr, &object);
  }));
  checkLoading(hsa_executable_freeze(loaded_.executable, nullptr));
  check(device::loader().hsa_ven_amd_loader_loaded_code_object_get_info(
            object, HSA_VEN_AMD_LOADER_LOADED_CODE_OBJECT_INFO_LOAD_BASE,
            static_cast<void*>(&loaded_.base)),
        "query loaded code");
}

// A kernel can hand the address of any variable to the host, so copies must know them all.
void CodeObject::enterVariables() {
  std::vector<std::span<std::byte>> places;
  for (const hsa_executable_symbol_t symbol :
       device::symbolsOf(loaded_.executable, device_.agent)) {
    if (!hasKind(symbol, HSA_SYMBOL_KIND_VARIABLE)) continue;
    places.emplace_back(symbolInfo<std::byte*>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS),
                        symbolInfo<uint32_t>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE));
    variables_.emplace(device::nameOf(symbol), places.back());
  }
  // An alias lies within a variable that is at least as large.
  std::ranges::sort(places, std::greater{}, &std::span<std::byte>::size);
  allocations_.reserve(places.size());
  for (const std::span<std::byte> place : places) {
    if (place.empty() || memory::find(place.data()) != nullptr) continue;
    allocations_.emplace_back(&memory::enter({.kind = memory::Kind::Variable,
                                              .device = &device_,
                                              .address = place.data(),
                                              .bytes = place.size()}));
  }
}

const Kernel* CodeObject::findKernel(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = kernels_.find(name); known != kernels_.end()) return &known->second;
  const std::optional<MessagePackMap> description = metadata_.describeKernel(name);
  return description ? &kernels_.try_emplace(name, *this, *description).first->second : nullptr;
}

std::span<std::byte> CodeObject::findVariable(const std::string& name) const {
  const auto found = variables_.find(name);
  return found == variables_.end() ? std::span<std::byte>() : found->second;
}

void CodeObject::bindManaged(const std::string& name, Ref<ManagedVariable> storage) {
  const auto pointer = variables_.find(name);
  if (pointer == variables_.end()) return;
  require(pointer->second.size() == sizeof(void*), hipErrorInvalidImage,
          "a managed variable of the code object is damaged");
  const BoundManaged& bound = managed_.emplace_back(pointer->second.data(), std::move(storage));
  bound.bind();
  pointer->second = bound.storage->bytes();
}

void CodeObject::BoundManaged::bind() const {
  const auto address = reinterpret_cast<uint64_t>(storage->bytes().data());
  check(hsa_memory_copy(pointer, &address, sizeof address), "bind a managed variable");
}

void CodeObject::allocateManaged() {
  constexpr std::string_view kSuffix = ManagedVariable::kInitialValueSuffix;
  for (const auto& [name, initial] : variables_) {
    if (!name.ends_with(kSuffix)) continue;
    auto storage = makeRef<ManagedVariable>(device_, initial.size());
    check(hsa_memory_copy(storage->bytes().data(), initial.data(), initial.size()),
          "initialise a managed variable");
    bindManaged(name.substr(0, name.size() - kSuffix.size()), std::move(storage));
  }
}

std::optional<hsa_executable_symbol_t> CodeObject::findDescriptor(const std::string& symbol) const {
  hsa_executable_symbol_t found{};
  const hsa_status_t status =
      hsa_executable_get_symbol_by_name(loaded_.executable, symbol.c_str(), &device_.agent, &found);
  if (status != HSA_STATUS_SUCCESS || !hasKind(found, HSA_SYMBOL_KIND_KERNEL)) return std::nullopt;
  return found;
}

CodeObject::Descriptor CodeObject::descriptorOf(const std::string& symbol) const {
  const std::optional<hsa_executable_symbol_t> found = findDescriptor(symbol);
  if (!found) {
    fail(hipErrorInvalidImage, fmt::format("the code object lacks the descriptor {}", symbol));
  }
  const auto address = symbolInfo<uint64_t>(*found, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT);
  return {address, {device::hostCopyOf(address), kDescriptorBytes}};
}

size_t CodeObject::variableBytes() const {
  size_t total = 0;
  for (const auto& [name, place] : variables_) {
    if (!name.starts_with("__hip_cuid_")) total += place.size();
  }
  return total;
}

}  // namespace hipshot::code
