#include "code/elf.hpp"

#include <elf.h>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace hipshot::code {
namespace {

constexpr unsigned char kAmdHsaAbi = 64;
constexpr int kVersionOfAbiZero = 2;
constexpr int kOldestVersion = 4;
constexpr int kNewestVersion = 6;

void expect(bool condition, const char* cause) { require(condition, hipErrorInvalidImage, cause); }

void checkHeader(const Elf64_Ehdr& header) {
  expect(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
             header.e_machine == EM_AMDGPU && header.e_ident[EI_OSABI] == kAmdHsaAbi,
         "the ELF file is not an AMD GPU code object");
  expect(header.e_type == ET_DYN, "the code object has not been linked");
  const int version = header.e_ident[EI_ABIVERSION] + kVersionOfAbiZero;
  if (version < kOldestVersion || version > kNewestVersion) {
    fail(hipErrorInvalidImage,
         fmt::format("the code object has version {}; versions {} to {} are supported", version,
                     kOldestVersion, kNewestVersion));
  }
  expect(header.e_ident[EI_VERSION] == EV_CURRENT && header.e_version == EV_CURRENT &&
             header.e_ehsize == sizeof(Elf64_Ehdr) && header.e_phentsize == sizeof(Elf64_Phdr) &&
             header.e_shentsize == sizeof(Elf64_Shdr) && header.e_phnum != 0 &&
             header.e_shstrndx != SHN_UNDEF && header.e_shstrndx < header.e_shnum,
         "the code object's ELF header is damaged");
}

std::vector<Elf64_Shdr> sectionsOf(Bytes elf) {
  const auto header = FieldReader(elf).read<Elf64_Ehdr>();
  FieldReader table(elf, header.e_shoff);
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  for (Elf64_Shdr& section : sections) section = table.read<Elf64_Shdr>();
  return sections;
}

bool holdsSymbols(const Elf64_Shdr& section) {
  return section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
}

template <class Entry, class Visit>
void forEachEntry(Bytes elf, const Elf64_Shdr& section, Visit visit) {
  FieldReader entries(slice(elf, section.sh_offset, section.sh_size));
  for (size_t i = 0; i < section.sh_size / sizeof(Entry); ++i) visit(entries.read<Entry>(), i);
}

class Checker {
 public:
  explicit Checker(Bytes bytes) : bytes_(bytes), header_(FieldReader(bytes).read<Elf64_Ehdr>()) {}

  Bytes run() {
    checkHeader(header_);
    FieldReader segments(include(header_.e_phoff, header_.e_phnum * sizeof(Elf64_Phdr)));
    for (size_t i = 0; i < header_.e_phnum; ++i) checkSegment(segments.read<Elf64_Phdr>());
    expect(hasLoadableSegment_, "the code object has nothing to load");
    include(header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    sections_ = sectionsOf(bytes_);
    for (const Elf64_Shdr& section : sections_) checkSection(section);
    return bytes_.first(end_);
  }

 private:
  // A part of the file, which so reaches at least that far.
  Bytes include(uint64_t offset, uint64_t size) {
    const Bytes part = slice(bytes_, offset, size);
    end_ = std::max(end_, offset + size);
    return part;
  }

  Bytes stringTable(size_t index) {
    const Elf64_Shdr& section = sections_[index];
    expect(section.sh_type == SHT_STRTAB &&
               textOf(include(section.sh_offset, section.sh_size)).ends_with('\0'),
           "a string table of the code object is damaged");
    return include(section.sh_offset, section.sh_size);
  }

  void checkSegment(const Elf64_Phdr& segment) {
    include(segment.p_offset, segment.p_filesz);
    if (segment.p_type != PT_LOAD) return;
    // ROCr allocates up to the end of the last segment, and copies the others into that.
    expect(segment.p_filesz <= segment.p_memsz && segment.p_vaddr >= loadedEnd_ &&
               !__builtin_add_overflow(segment.p_vaddr, segment.p_memsz, &loadedEnd_),
           "a segment of the code object is damaged");
    hasLoadableSegment_ = true;
  }

  bool liesInItsSection(const Elf64_Sym& symbol) const {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) return true;
    if (symbol.st_shndx >= sections_.size()) return false;
    const Elf64_Shdr& section = sections_[symbol.st_shndx];
    return ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT ||
           fitsWithin(symbol.st_value - section.sh_addr, symbol.st_size, section.sh_size);
  }

  void checkSection(const Elf64_Shdr& section) {
    expect(section.sh_name < stringTable(header_.e_shstrndx).size() &&
               section.sh_link < header_.e_shnum &&
               ((section.sh_flags & SHF_ALLOC) == 0 ||
                fitsWithin(section.sh_addr, section.sh_size, loadedEnd_)),
           "a section of the code object is damaged");
    if (section.sh_type == SHT_NULL || section.sh_type == SHT_NOBITS) return;
    include(section.sh_offset, section.sh_size);
    if (!holdsSymbols(section)) return;
    const Bytes names = stringTable(section.sh_link);
    forEachEntry<Elf64_Sym>(bytes_, section, [&](const Elf64_Sym& symbol, size_t) {
      expect(symbol.st_name < names.size() && liesInItsSection(symbol),
             "a symbol of the code object is damaged");
    });
  }

  Bytes bytes_;
  Elf64_Ehdr header_;
  std::vector<Elf64_Shdr> sections_;
  uint64_t end_ = sizeof(Elf64_Ehdr);
  uint64_t loadedEnd_ = 0;
  bool hasLoadableSegment_ = false;
};

}  // namespace

bool isElf(Bytes bytes) { return startsWith(bytes, ELFMAG); }

Bytes checkedElf(Bytes bytes) {
  expect(isElf(bytes), "the device code is not an ELF code object");
  return Checker(bytes).run();
}

}  // namespace hipshot::code
