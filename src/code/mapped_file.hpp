#pragma once

#include <sys/mman.h>

#include "code/bytes.hpp"

namespace hipshot::code {

// A file of device code, of which little may be read: bundles and archives hold much else.
class MappedFile {
 public:
  // Throws hipErrorFileNotFound or hipErrorInvalidImage.
  explicit MappedFile(const char* path);
  MappedFile(const MappedFile&) = delete;
  ~MappedFile();

  Bytes bytes() const { return {static_cast<const std::byte*>(address_), size_}; }

  // Takes what has been read out of the process's resident memory. It can still be read.
  void dropPages() const;

 private:
  void* address_ = MAP_FAILED;
  size_t size_ = 0;
};

}  // namespace hipshot::code
