#include "code/object_file.hpp"

#include "code/elf.hpp"

namespace hipshot::code {

OwnedBytes OwnedBytes::copyOf(Bytes bytes) {
  OwnedBytes copy(bytes.size());
  std::ranges::copy(bytes, copy.data.get());
  return copy;
}

ObjectFile::ObjectFile(Bytes bytes) : elf_(checkedElf(bytes)) {}

ObjectFile::ObjectFile(OwnedBytes bytes)
    : elf_(checkedElf(bytes.bytes())), storage_(std::move(bytes.data)) {}

ObjectFile ObjectFile::owned() const {
  ObjectFile file = *this;
  if (!storage_) {
    OwnedBytes copy = OwnedBytes::copyOf(elf_);
    file.elf_ = copy.bytes();
    file.storage_ = std::move(copy.data);
  }
  return file;
}

}  // namespace hipshot::code
