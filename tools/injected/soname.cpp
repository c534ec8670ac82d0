#include "soname.hpp"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstring>

namespace hipshot::tools::loader {
namespace {

template <class T>
bool readAt(int file, Elf64_Off offset, T& value) {
  return pread(file, &value, sizeof value, static_cast<off_t>(offset)) == sizeof value;
}

// All zeros if no segment is the one.
template <class IsTheOne>
Elf64_Phdr findSegment(int file, const Elf64_Ehdr& header, IsTheOne isTheOne) {
  Elf64_Phdr segment{};
  for (size_t i = 0; i < header.e_phnum; ++i) {
    if (!readAt(file, header.e_phoff + i * sizeof segment, segment)) break;
    if (isTheOne(segment)) return segment;
  }
  return {};
}

bool readSoname(int file, Soname& soname) {
  Elf64_Ehdr header{};
  if (!readAt(file, 0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 ||
      header.e_ident[EI_CLASS] != ELFCLASS64) {
    return false;
  }
  const Elf64_Phdr dynamic =
      findSegment(file, header, [](const Elf64_Phdr& one) { return one.p_type == PT_DYNAMIC; });
  Elf64_Addr strings = 0;
  Elf64_Xword name = 0;
  Elf64_Dyn entry{};
  for (size_t at = 0; at < dynamic.p_filesz && (strings == 0 || name == 0); at += sizeof entry) {
    if (!readAt(file, dynamic.p_offset + at, entry) || entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
    if (entry.d_tag == DT_SONAME) name = entry.d_un.d_val;
  }
  const Elf64_Phdr holder = findSegment(file, header, [&](const Elf64_Phdr& one) {
    return one.p_type == PT_LOAD && strings - one.p_vaddr < one.p_filesz;
  });
  if (name == 0 || holder.p_type != PT_LOAD) return true;
  const auto offset = static_cast<off_t>(strings - holder.p_vaddr + holder.p_offset + name);
  return pread(file, soname.data(), soname.size() - 1, offset) > 0;
}

}  // namespace

bool readSoname(const char* path, Soname& soname) {
  soname = {};
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  const bool isLibrary = readSoname(file, soname);
  close(file);
  return isLibrary;
}

}  // namespace hipshot::tools::loader
