#include "elf_library.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

namespace hipshot::tools::loader {
namespace {

std::span<char> mapFile(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  struct stat status{};
  fstat(file, &status);
  const auto bytes = static_cast<size_t>(status.st_size);
  void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  if (start == MAP_FAILED) return {};
  return {static_cast<char*>(start), bytes};
}

}  // namespace

template <class T>
std::span<const T> ElfLibrary::itemsAt(size_t offset, size_t count) const {
  if (offset > file_.size() || count > (file_.size() - offset) / sizeof(T)) return {};
  return {reinterpret_cast<const T*>(file_.data() + offset), count};
}

ElfLibrary::ElfLibrary(const char* path) : file_(mapFile(path)) {
  const std::span header = itemsAt<Elf64_Ehdr>(0, 1);
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return;
  }
  segments_ = itemsAt<Elf64_Phdr>(header[0].e_phoff, header[0].e_phnum);
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type != PT_DYNAMIC) continue;
    entries_ = itemsAt<Elf64_Dyn>(segment.p_offset, segment.p_filesz / sizeof(Elf64_Dyn));
  }
  for (const Elf64_Dyn& entry : entries_) {
    if (entry.d_tag == DT_NULL) break;
    if (entry.d_tag == DT_STRTAB) strings_ = entry.d_un.d_ptr;
  }
}

ElfLibrary::~ElfLibrary() {
  if (!file_.empty()) munmap(file_.data(), file_.size());
}

const char* ElfLibrary::textAt(Elf64_Addr address) const {
  for (const Elf64_Phdr& segment : segments_) {
    const size_t place = address - segment.p_vaddr;
    if (segment.p_type != PT_LOAD || place >= segment.p_filesz) continue;
    const std::span rest = itemsAt<char>(segment.p_offset + place, segment.p_filesz - place);
    if (!rest.empty() && std::memchr(rest.data(), '\0', rest.size()) != nullptr) return rest.data();
  }
  return nullptr;
}

const char* ElfLibrary::find(Elf64_Sxword tag, const char* prefix) const {
  for (const Elf64_Dyn& entry : entries_) {
    if (entry.d_tag == DT_NULL) break;
    const char* text = entry.d_tag == tag ? textAt(strings_ + entry.d_un.d_val) : nullptr;
    if (text != nullptr && std::strncmp(text, prefix, std::strlen(prefix)) == 0) return text;
  }
  return nullptr;
}

size_t ElfLibrary::threadLocalBytes() const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_TLS) return segment.p_memsz + segment.p_align;
  }
  return 0;
}

}  // namespace hipshot::tools::loader
