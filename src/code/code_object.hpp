#pragma once

#include <memory>
#include <mutex>
#include <ranges>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/ref.hpp"
#include "code/buffered_printf.hpp"
#include "code/hostcall_buffer.hpp"
#include "code/kernel.hpp"
#include "code/managed_variable.hpp"
#include "code/metadata.hpp"
#include "code/object_file.hpp"

namespace hipshot::code {

// A code object that is loaded on one GPU.
//
// Lifetime:  it is unloaded with its last reference, so whoever drops one must know that the GPU
//            has finished the work that was launched under it.
// Threading: any thread may call it, once its managed variables are bound.
class CodeObject final : public KernelOwner {
 public:
  static const CodeObject& of(const Kernel& kernel) {
    return static_cast<const CodeObject&>(kernel.owner);
  }

  CodeObject(device::Device& device, ObjectFile file);
  ~CodeObject() override;

  // Gives every variable that is loaded on the GPU its initial value, and frees what kernels have
  // allocated. Managed variables belong to all GPUs, and keep their values. The GPU must be idle.
  static void resetAllOn(device::Device& device);

  device::Device& device() const override { return device_; }

  // Null if there is none. A kernel's metadata is read when it is first found.
  const Kernel* findKernel(const std::string& name);
  auto kernelNames() const { return std::views::keys(metadata_.kernels); }
  // The result's data() is null if there is none.
  std::span<std::byte> findVariable(const std::string& name) const;

  // Makes device code use `storage` for a managed variable. One that it lacks is ignored.
  void bindManaged(const std::string& name, Ref<ManagedVariable> storage);
  // Gives each managed variable storage of its own.
  void allocateManaged();

  Descriptor descriptorOf(const std::string& symbol) const override;
  // Of all the program's variables together.
  size_t variableBytes() const;

  // Empty unless the code was compiled with -mprintf-kind=buffered.
  const PrintfFormats& printfFormats() const { return printfFormats_; }
  HostcallLayout hostcallLayout() const override { return hostcallLayout_; }

 private:
  // ROCr's side of it. The executable keeps pointing into the reader, and that into the file,
  // which is where debuggers and profilers read the code.
  struct Loaded {
    Loaded() = default;
    Loaded(const Loaded&) = delete;
    ~Loaded();

    hsa_code_object_reader_t reader{};
    hsa_executable_t executable{};
    std::byte* base = nullptr;  // what the file's address 0 has become
  };

  struct BoundManaged {
    std::byte* pointer;  // the variable through which device code reaches the storage
    Ref<ManagedVariable> storage;

    void bind() const;
  };

  struct LeaveTable {
    void operator()(const memory::Allocation* allocation) const { memory::remove(*allocation); }
  };

  void load();
  std::optional<hsa_executable_symbol_t> findDescriptor(const std::string& symbol) const;
  void enterVariables();
  void restoreVariables() const;

  device::Device& device_;
  const ObjectFile file_;
  const HostcallLayout hostcallLayout_;
  Loaded loaded_;
  std::unordered_map<std::string, std::span<std::byte>> variables_;
  std::vector<std::unique_ptr<memory::Allocation, LeaveTable>> allocations_;
  std::vector<BoundManaged> managed_;

  std::mutex mutex_;
  const MetadataIndex metadata_;
  const PrintfFormats printfFormats_;
  std::unordered_map<std::string, Kernel> kernels_;

 public:
  hipModule_t module = nullptr;  // if the program loaded it as one
};

}  // namespace hipshot::code
