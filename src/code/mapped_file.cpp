#include "code/mapped_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace hipshot::code {

MappedFile::MappedFile(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    fail(hipErrorFileNotFound, fmt::format("cannot open {}: {}", path, std::strerror(errno)));
  }
  struct stat status = {};
  if (fstat(file, &status) == 0) {
    size_ = status.st_size;
    address_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file, 0);
  }
  close(file);
  if (address_ == MAP_FAILED) {
    fail(hipErrorInvalidImage, fmt::format("{} is empty, or not a plain file", path));
  }
}

MappedFile::~MappedFile() { munmap(address_, size_); }

void MappedFile::dropPages() const { madvise(address_, size_, MADV_DONTNEED); }

}  // namespace hipshot::code
