// Reads what the dynamic loader would learn from a library's file, without loading it.

#pragma once

#include <elf.h>

#include <cstddef>
#include <span>

namespace hipshot::tools::loader {

// The strings that it returns last as long as it does.
class ElfLibrary {
 public:
  explicit ElfLibrary(const char* path);
  ElfLibrary(const ElfLibrary&) = delete;
  ElfLibrary& operator=(const ElfLibrary&) = delete;
  ~ElfLibrary();

  // False if the file is missing, or no 64-bit ELF file.
  bool isValid() const { return !segments_.empty(); }

  // The text of the dynamic entry with that tag, such as DT_SONAME, that starts with `prefix`. Null
  // if there is none.
  const char* find(Elf64_Sxword tag, const char* prefix = "") const;

  // With the padding that its alignment may need.
  size_t threadLocalBytes() const;

 private:
  // Empty if they do not all lie in the file.
  template <class T>
  std::span<const T> itemsAt(size_t offset, size_t count) const;
  const char* textAt(Elf64_Addr address) const;

  std::span<char> file_;
  std::span<const Elf64_Phdr> segments_;
  std::span<const Elf64_Dyn> entries_;
  Elf64_Addr strings_ = 0;
};

}  // namespace hipshot::tools::loader
