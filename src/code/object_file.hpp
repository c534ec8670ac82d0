#pragma once

#include <memory>

#include "code/bytes.hpp"

namespace hipshot::code {

// Bytes on the heap. They start uninitialised, so that only what is written takes memory.
struct OwnedBytes {
  explicit OwnedBytes(size_t size)
      : data(std::make_unique_for_overwrite<std::byte[]>(size)), size(size) {}
  static OwnedBytes copyOf(Bytes bytes);

  std::span<std::byte> bytes() const { return {data.get(), size}; }

  std::unique_ptr<std::byte[]> data;
  size_t size;
};

// The checked ELF file of a code object. Copies share its bytes.
class ObjectFile {
 public:
  // These throw hipErrorInvalidImage. The first borrows.
  explicit ObjectFile(Bytes bytes);
  explicit ObjectFile(OwnedBytes bytes);

  // The same file, no longer borrowed.
  ObjectFile owned() const;

  Bytes elf() const { return elf_; }

 private:
  Bytes elf_;
  std::shared_ptr<const std::byte[]> storage_;
};

}  // namespace hipshot::code
