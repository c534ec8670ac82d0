// From what the compiler packs up to the one code object that a GPU needs.

#pragma once

#include <memory>
#include <string>

#include "code/bytes.hpp"
#include "device/isa.hpp"

namespace hipshot::code {

// A checked ELF code object.
class Image {
 public:
  // `packed` is a plain or compressed offload bundle, or a bare code object. The result may borrow
  // from it.
  static Image select(Bytes packed, const device::Isa& gpu);

  // The same bytes, no longer borrowed.
  Image owned() &&;

  Bytes elf() const { return elf_; }

 private:
  explicit Image(Bytes elf) : elf_(elf) {}

  Bytes elf_;
  std::unique_ptr<std::byte[]> storage_;
};

// Throws hipErrorNoBinaryForGpu.
[[noreturn]] void refuseCode(const std::string& cause);
[[noreturn]] void refuseTargets(std::string_view offered, const device::Isa& gpu);

}  // namespace hipshot::code
