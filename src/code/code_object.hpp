#pragma once

#include <memory>
#include <mutex>
#include <ranges>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/ref.hpp"
#include "code/buffered_printf.hpp"
#include "code/image.hpp"
#include "code/kernel.hpp"
#include "code/managed_variable.hpp"
#include "code/metadata.hpp"

namespace hipshot::code {

// A code object that is loaded on one GPU.
//
// Lifetime:  it is unloaded with its last reference, so whoever drops one must know that the GPU
//            has finished the work that was launched under it.
// Threading: any thread may call it, once its managed variables are bound.
class CodeObject : public RefCounted<CodeObject> {
 public:
  struct Descriptor {
    uint64_t address;
    Bytes hostCopy;
  };

  CodeObject(device::Device& device, Image image);

  device::Device& device() const { return device_; }

  // Null if there is none. A kernel's metadata is read when it is first found.
  const Kernel* findKernel(const std::string& name);
  auto kernelNames() const { return std::views::keys(metadata_.kernels); }
  // The result's data() is null if there is none.
  std::span<std::byte> findVariable(const std::string& name) const;

  // Makes device code use `storage` for a managed variable. One that it lacks is ignored.
  void bindManaged(const std::string& name, Ref<ManagedVariable> storage);
  // Gives each managed variable storage of its own.
  void allocateManaged();

  Descriptor descriptorOf(const std::string& symbol) const;
  // Of all the program's variables together.
  size_t variableBytes() const;

  // Empty unless the code was compiled with -mprintf-kind=buffered.
  const PrintfFormats& printfFormats() const { return printfFormats_; }

 private:
  // ROCr's side of it. The executable keeps pointing into the reader, and that into the image.
  struct Loaded {
    Loaded() = default;
    Loaded(const Loaded&) = delete;
    ~Loaded();

    hsa_code_object_reader_t reader{};
    hsa_executable_t executable{};
  };

  struct LeaveTable {
    void operator()(const memory::Allocation* allocation) const { memory::remove(*allocation); }
  };

  void load();
  std::optional<hsa_executable_symbol_t> findDescriptor(const std::string& symbol) const;
  void enterVariables();

  device::Device& device_;
  const Image image_;
  Loaded loaded_;
  std::unordered_map<std::string, std::span<std::byte>> variables_;
  std::vector<std::unique_ptr<memory::Allocation, LeaveTable>> allocations_;
  std::vector<Ref<ManagedVariable>> managed_;

  std::mutex mutex_;
  const MetadataIndex metadata_;
  const PrintfFormats printfFormats_;
  std::unordered_map<std::string, Kernel> kernels_;

 public:
  hipModule_t module = nullptr;  // if the program loaded it as one
};

}  // namespace hipshot::code
