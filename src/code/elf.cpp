// libelf reads the file, and keeps its own reads in bounds. The rules here are about what ROCr's
// loader then does with the values: it follows indexes and writes to addresses unchecked.

#include "code/elf.hpp"

#include <fmt/format.h>
#include <gelf.h>

#include <algorithm>
#include <memory>

namespace hipshot::code {
namespace {

constexpr unsigned char kAmdHsaAbi = 64;
constexpr int kVersionOfAbiZero = 2;
constexpr int kOldestVersion = 4;
constexpr int kNewestVersion = 6;

constexpr std::string_view kMetadataNoteOwner{"AMDGPU", sizeof "AMDGPU"};
constexpr uint32_t kMetadataNoteType = 32;

constexpr const char* kBadSection = "a section of the code object is damaged";
constexpr const char* kBadSymbol = "a symbol of the code object is damaged";
constexpr const char* kBadRelocation = "a relocation of the code object is damaged";
constexpr const char* kBadNote = "a note of the code object is damaged";

void checkHeader(const Elf64_Ehdr& header) {
  requireSound(header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_ident[EI_DATA] == ELFDATA2LSB &&
                   header.e_machine == EM_AMDGPU && header.e_ident[EI_OSABI] == kAmdHsaAbi,
               "the ELF file is not an AMD GPU code object");
  requireSound(header.e_type == ET_DYN, "the code object has not been linked");
  const int version = header.e_ident[EI_ABIVERSION] + kVersionOfAbiZero;
  if (version < kOldestVersion || version > kNewestVersion) {
    fail(hipErrorInvalidImage,
         fmt::format("the code object has version {}; versions {} to {} are supported", version,
                     kOldestVersion, kNewestVersion));
  }
  requireSound(header.e_ident[EI_VERSION] == EV_CURRENT && header.e_version == EV_CURRENT &&
                   header.e_ehsize == sizeof(Elf64_Ehdr) &&
                   header.e_phentsize == sizeof(Elf64_Phdr) &&
                   header.e_shentsize == sizeof(Elf64_Shdr) && header.e_phnum != 0 &&
                   header.e_phnum != PN_XNUM && header.e_shnum < SHN_LORESERVE &&
                   header.e_shstrndx != SHN_UNDEF && header.e_shstrndx < header.e_shnum,
               "the code object's ELF header is damaged");
}

// A file whose header and two tables of headers lie within `bytes`.
class ElfFile {
 public:
  struct Section : GElf_Shdr {
    Elf_Scn* handle;
  };

  explicit ElfFile(Bytes bytes) {
    elf_version(EV_CURRENT);
    elf_.reset(elf_memory(const_cast<char*>(textOf(bytes).data()), bytes.size()));
    requireSound(gelf_getehdr(elf_.get(), &header) != nullptr, kBadSection);
    sections.resize(header.e_shnum);
    for (size_t i = 0; i < sections.size(); ++i) {
      sections[i].handle = elf_getscn(elf_.get(), i);
      requireSound(gelf_getshdr(sections[i].handle, &sections[i]) != nullptr, kBadSection);
    }
    segments.resize(header.e_phnum);
    for (int i = 0; i < header.e_phnum; ++i) {
      requireSound(gelf_getphdr(elf_.get(), i, &segments[i]) != nullptr, kBadSection);
    }
  }

  static Elf_Data* dataOf(const Section& section) {
    Elf_Data* data = elf_getdata(section.handle, nullptr);
    requireSound(data != nullptr, kBadSection);
    return data;
  }

  // Null unless `table` is a string table, and a string that ends there starts at `offset`.
  const char* stringAt(size_t table, size_t offset) const {
    const bool isPlain =
        table < sections.size() && (sections[table].sh_flags & SHF_COMPRESSED) == 0;
    return isPlain ? elf_strptr(elf_.get(), table, offset) : nullptr;
  }

  GElf_Ehdr header{};
  std::vector<Section> sections;
  std::vector<GElf_Phdr> segments;

 private:
  std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
};

using Section = ElfFile::Section;

bool holdsSymbols(const Section& section) {
  return section.sh_type == SHT_SYMTAB || section.sh_type == SHT_DYNSYM;
}

// Calls visit(type, owner, contents). `elf` is the whole file.
template <class Visit>
void forEachNote(Bytes elf, const Section& section, Visit visit) {
  Elf_Data* data = ElfFile::dataOf(section);
  requireSound(data->d_type == ELF_T_NHDR, kBadNote);
  const Bytes notes = slice(elf, section.sh_offset, section.sh_size);
  for (size_t next = 0; next < notes.size();) {
    GElf_Nhdr note;
    size_t owner = 0;
    size_t contents = 0;
    next = gelf_getnote(data, next, &note, &owner, &contents);
    requireSound(next != 0, kBadNote);
    visit(note.n_type, textOf(slice(notes, owner, note.n_namesz)),
          slice(notes, contents, note.n_descsz));
  }
}

class Checker {
 public:
  explicit Checker(Bytes bytes) : file_(bytes), elf_(slice(bytes, 0, fileBytes())) {}

  Bytes run() {
    for (const GElf_Phdr& segment : file_.segments) checkSegment(segment);
    requireSound(loadedEnd_ != 0, "the code object has nothing to load");
    requireSound(file_.sections[0].sh_type == SHT_NULL, kBadSection);
    for (const Section& section : std::span(file_.sections).subspan(1)) checkSection(section);
    requireSound(std::ranges::any_of(file_.sections, holdsSymbols),
                 "the code object has no symbols");
    return elf_;
  }

 private:
  // ROCr is given no size. It takes the file to end with the section or table that starts last.
  uint64_t fileBytes() const {
    const GElf_Ehdr& header = file_.header;
    uint64_t lastStart = header.e_shoff;
    uint64_t end = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    uint64_t furthest = std::max(end, header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr));
    uint64_t sum = 0;  // Sections do not overlap, which keeps the work here linear.
    const auto include = [&](uint64_t offset, uint64_t size) {
      requireWithinLimit(offset, size);
      furthest = std::max(furthest, offset + size);
    };
    for (const Section& section : file_.sections) {
      const uint64_t size = section.sh_type == SHT_NOBITS ? 0 : section.sh_size;
      include(section.sh_offset, size);
      sum += size;
      if (section.sh_offset <= lastStart) continue;
      lastStart = section.sh_offset;
      end = lastStart + size;
    }
    for (const GElf_Phdr& segment : file_.segments) include(segment.p_offset, segment.p_filesz);
    requireSound(furthest == end && sum <= end, "the code object's parts overlap");
    return end;
  }

  // ROCr allocates up to the end of the last segment, and copies the others into that. It
  // finds the base by looking address 0 up, which Debian's build asserts to be in the first.
  void checkSegment(const GElf_Phdr& segment) {
    if (segment.p_type != PT_LOAD) return;
    requireWithinLimit(segment.p_vaddr, segment.p_memsz);
    requireSound(segment.p_filesz <= segment.p_memsz && segment.p_vaddr >= loadedEnd_ &&
                     (loadedEnd_ != 0 || (segment.p_vaddr == 0 && segment.p_memsz != 0)),
                 "a segment of the code object is damaged");
    loadedEnd_ = segment.p_vaddr + segment.p_memsz;
  }

  bool isLoaded(uint64_t address, uint64_t size) const {
    return fitsWithin(address, size, loadedEnd_);
  }

  void checkSection(const Section& section) const {
    requireSound(
        section.sh_type != SHT_NULL && section.sh_link < file_.sections.size() &&
            file_.stringAt(file_.header.e_shstrndx, section.sh_name) != nullptr &&
            ((section.sh_flags & SHF_ALLOC) == 0 || isLoaded(section.sh_addr, section.sh_size)),
        kBadSection);
    if (holdsSymbols(section)) checkSymbols(section);
    if (section.sh_type == SHT_RELA) checkRelocations(section);
    if (section.sh_type == SHT_NOTE) forEachNote(elf_, section, [](auto...) {});
  }

  void checkSymbols(const Section& table) const {
    Elf_Data* data = ElfFile::dataOf(table);
    for (size_t i = 0; i < table.sh_size / sizeof(Elf64_Sym); ++i) {
      GElf_Sym symbol;
      requireSound(gelf_getsym(data, static_cast<int>(i), &symbol) != nullptr, kBadSymbol);
      const char* name = file_.stringAt(table.sh_link, symbol.st_name);
      requireSound(name != nullptr && isSound(symbol, name), kBadSymbol);
    }
  }

  // ROCr loads the variables and kernel descriptors that are not local.
  bool isSound(const GElf_Sym& symbol, std::string_view name) const {
    constexpr int kKernelOfVersion2 = STT_LOOS;
    const int type = GELF_ST_TYPE(symbol.st_info);
    if (type == kKernelOfVersion2) return false;
    if (type != STT_OBJECT || GELF_ST_BIND(symbol.st_info) == STB_LOCAL) return true;
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= file_.sections.size()) return false;
    const Section& section = file_.sections[symbol.st_shndx];
    const uint64_t size =
        name.ends_with(".kd") ? std::max(symbol.st_size, kDescriptorBytes) : symbol.st_size;
    return (section.sh_flags & SHF_ALLOC) != 0 && section.sh_addralign < UINT32_MAX &&
           isLoaded(symbol.st_value, 1) &&
           fitsWithin(symbol.st_value - section.sh_addr, size, section.sh_size);
  }

  void checkRelocations(const Section& table) const {
    Elf_Data* data = ElfFile::dataOf(table);
    const Section& symbols = file_.sections[table.sh_link];
    requireSound(holdsSymbols(symbols) && table.sh_info < file_.sections.size(), kBadRelocation);
    if (table.sh_info != SHN_UNDEF) return;  // The linker has applied these.
    for (size_t i = 0; i < table.sh_size / sizeof(Elf64_Rela); ++i) {
      GElf_Rela relocation;
      GElf_Sym symbol;
      requireSound(gelf_getrela(data, static_cast<int>(i), &relocation) != nullptr &&
                       gelf_getsym(ElfFile::dataOf(symbols), GELF_R_SYM(relocation.r_info),
                                   &symbol) != nullptr &&
                       isLoaded(relocation.r_offset, bytesWrittenBy(relocation)) &&
                       (GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE || isLoaded(symbol.st_value, 1)),
                   kBadRelocation);
    }
  }

  static size_t bytesWrittenBy(const GElf_Rela& relocation) {
    constexpr uint32_t kAbsolute64 = 3;
    constexpr uint32_t kRelative64 = 13;
    const uint32_t type = GELF_R_TYPE(relocation.r_info);
    return type == kAbsolute64 || type == kRelative64 ? sizeof(uint64_t) : sizeof(uint32_t);
  }

  const ElfFile file_;
  const Bytes elf_;
  uint64_t loadedEnd_ = 0;
};

}  // namespace

bool isElf(Bytes bytes) { return startsWith(bytes, ELFMAG); }

Bytes checkedElf(Bytes bytes) {
  requireSound(isElf(bytes), "the device code is not an ELF code object");
  // An image in memory has no size for libelf to keep to until these tables have been read.
  const auto header = FieldReader(bytes).read<Elf64_Ehdr>();
  checkHeader(header);
  slice(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  slice(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  return Checker(bytes).run();
}

std::vector<Bytes> metadataNotesOf(Bytes elf) {
  std::vector<Bytes> notes;
  const ElfFile file(elf);
  for (const Section& section : file.sections) {
    if (section.sh_type != SHT_NOTE) continue;
    forEachNote(elf, section, [&](uint32_t type, std::string_view owner, Bytes contents) {
      if (type == kMetadataNoteType && owner == kMetadataNoteOwner) notes.push_back(contents);
    });
  }
  requireSound(!notes.empty(), "the code object has no metadata");
  return notes;
}

std::vector<DataSegment> dataSegmentsOf(Bytes elf) {
  std::vector<DataSegment> data;
  const ElfFile file(elf);
  for (const GElf_Phdr& segment : file.segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) == 0 && segment.p_memsz != 0) {
      data.push_back({segment.p_vaddr, segment.p_memsz});
    }
  }
  return data;
}

bool hasLocalVariable(Bytes elf, std::string_view name, uint64_t size) {
  const ElfFile file(elf);
  for (const Section& table : file.sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    Elf_Data* data = ElfFile::dataOf(table);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (symbol.st_info != GELF_ST_INFO(STB_LOCAL, STT_OBJECT) || symbol.st_size != size) continue;
      // LLVM tells namesakes apart by a suffix that starts with a dot.
      const std::string_view found = file.stringAt(table.sh_link, symbol.st_name);
      if (found.substr(0, found.find('.')) == name) return true;
    }
  }
  return false;
}

}  // namespace hipshot::code
