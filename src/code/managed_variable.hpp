#pragma once

#include <span>

#include "base/ref.hpp"
#include "device/device.hpp"
#include "memory/allocations.hpp"

namespace hipshot::code {

// The storage of a __managed__ variable: host memory that every GPU has at the same address. Device
// code reaches it through a pointer that has the variable's name.
class ManagedVariable : public RefCounted<ManagedVariable> {
 public:
  // The compiler puts the first value in a variable whose name has this added.
  static constexpr std::string_view kInitialValueSuffix = ".managed";

  ManagedVariable(device::Device& device, size_t bytes);
  ~ManagedVariable();

  std::span<std::byte> bytes() const { return {memory_.get(), bytes_}; }

 private:
  size_t bytes_;
  device::RawMemory memory_;
  memory::Allocation& allocation_;
};

}  // namespace hipshot::code
