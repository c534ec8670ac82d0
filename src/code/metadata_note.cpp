#include "code/metadata_note.hpp"

#include <elf.h>

#include <utility>

#include "base/utility.hpp"

namespace hipshot::code {
namespace {

void expect(bool condition) { requireSound(condition, kDamagedMetadata); }

// Steps through MessagePack. JSON libraries cannot: the notes of rocBLAS have numbers as keys.
class Walker {
 public:
  explicit Walker(Bytes note) : rest_(note) {}

  void addTo(MetadataIndex& index) {
    bool hasVersion = false;
    for (uint64_t members = open(Map); members > 0; --members) {
      const std::string_view key = takeScalar();
      if (key == "amdhsa.version") {
        for (uint64_t parts = open(List); parts > 0; --parts) takeScalar();
        hasVersion = true;
      } else if (key == "amdhsa.kernels") {
        for (uint64_t left = open(List); left > 0; --left) index.kernels.insert(takeKernel());
      } else if (key == "amdhsa.printf") {
        for (uint64_t left = open(List); left > 0; --left) {
          index.printfEntries.emplace_back(takeScalar());
        }
      } else if (key == "amdhsa.target") {
        index.isaName = index.isaName.value_or(takeScalar());
      } else {
        skipInside(takeItem(), 1);
      }
    }
    expect(hasVersion);
  }

 private:
  static constexpr int kMostDepth = 32;  // A compiler's notes are five deep.

  enum Kind : uint8_t { Scalar, List, Map };
  struct Item {
    Kind kind;
    uint64_t count;  // of a scalar's bytes, a list's elements or a map's members, which follow
  };

  Bytes take(uint64_t size) {
    expect(size <= rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).first(size);
  }

  uint64_t takeNumber(size_t size) {
    uint64_t number = 0;
    for (const std::byte digit : take(size)) number = number << 8 | static_cast<uint8_t>(digit);
    return number;
  }

  // Code objects use neither binary data nor extension types.
  Item takeItem() {
    const uint64_t tag = takeNumber(1);
    if (tag < 0x80 || tag >= 0xe0) return {Scalar, 0};  // a small integer
    if (tag < 0x90) return {Map, tag - 0x80};
    if (tag < 0xa0) return {List, tag - 0x90};
    if (tag < 0xc0) return {Scalar, tag - 0xa0};                        // a short string
    if (tag == 0xc0 || tag == 0xc2 || tag == 0xc3) return {Scalar, 0};  // nil, false, true
    if (tag >= 0xca && tag <= 0xd3) return {Scalar, 1U << (tag & 3)};   // other numbers
    expect(tag >= 0xd9);
    if (tag <= 0xdb) return {Scalar, takeNumber(1U << (tag - 0xd9))};  // other strings
    return {tag <= 0xdd ? List : Map, takeNumber(2U << (tag & 1))};
  }

  uint64_t open(Kind kind) {
    const Item item = takeItem();
    expect(item.kind == kind);
    return item.count;
  }

  std::string_view takeScalar() { return textOf(take(open(Scalar))); }

  std::pair<std::string_view, Bytes> takeKernel() {
    const Bytes start = rest_;
    std::string_view name;
    for (uint64_t members = open(Map); members > 0; --members) {
      if (takeScalar() == ".name") {
        name = takeScalar();
      } else {
        skipInside(takeItem(), 3);
      }
    }
    expect(!name.empty());
    return {name, start.first(start.size() - rest_.size())};
  }

  void skipInside(Item item, int depth) {
    expect(depth <= kMostDepth);
    if (item.kind == Scalar) return static_cast<void>(take(item.count));
    for (uint64_t i = 0; i < item.count; ++i) {
      if (item.kind == Map) takeScalar();
      skipInside(takeItem(), depth + 1);
    }
  }

  Bytes rest_;
};

template <class T>
std::string_view textOfStruct(const T& value) {
  return textOf(as_bytes(std::span(&value, 1)));
}

}  // namespace

MetadataIndex::MetadataIndex(std::span<const Bytes> notes) {
  for (const Bytes note : notes) Walker(note).addTo(*this);
}

std::string elfOfMetadata(Bytes note) {
  constexpr size_t kAlignment = 4;
  constexpr size_t kHeaderBytes = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
  std::string elf(kHeaderBytes, '\0');
  const Elf64_Nhdr noteHeader = {kMetadataNoteOwner.size(), static_cast<uint32_t>(note.size()),
                                 kMetadataNoteType};
  for (const std::string_view part : {textOfStruct(noteHeader), kMetadataNoteOwner, textOf(note)}) {
    elf += part;
    elf.resize(roundUp(elf.size(), kAlignment));
  }
  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = EM_AMDGPU,
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = 1};
  const Elf64_Phdr segment = {.p_type = PT_NOTE,
                              .p_offset = kHeaderBytes,
                              .p_filesz = elf.size() - kHeaderBytes,
                              .p_align = kAlignment};
  elf.replace(0, sizeof header, textOfStruct(header));
  elf.replace(sizeof header, sizeof segment, textOfStruct(segment));
  return elf;
}

}  // namespace hipshot::code
