#include "machine/kernels.hpp"

#include <cxxabi.h>
#include <elf.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>

namespace hipshot::emulator {
namespace {

constexpr uint64_t kPageSize = 4096;
constexpr std::string_view kDescriptorSuffix = ".kd";

struct Symbol {
  uint64_t descriptor = 0;
  std::string name;
};

// ROCr loads a code object whole and page-aligned, with its ELF header and dynamic symbols first.
// So a kernel's name can be read from GPU memory, without calling into ROCr.
class LoadedImage {
 public:
  LoadedImage(AddressSpace& memory, uint64_t base) : memory_(memory), base_(base) {}

  // The first kernel whose descriptor's address is `wanted`.
  template <class Wanted>
  Symbol kernelWhere(Wanted wanted) const {
    // Nothing states the number of symbols: they end where the next table starts.
    const uint64_t symbols = dynamicValue(DT_SYMTAB);
    const uint64_t strings = dynamicValue(DT_STRTAB);
    uint64_t end = UINT64_MAX;
    for (const uint64_t table : {strings, dynamicValue(DT_HASH), dynamicValue(DT_GNU_HASH)}) {
      if (table > symbols) end = std::min(end, table);
    }
    const auto text = array<char>(strings, dynamicValue(DT_STRSZ));
    for (const Elf64_Sym& symbol : array<Elf64_Sym>(symbols, (end - symbols) / sizeof(Elf64_Sym))) {
      if (!wanted(base_ + symbol.st_value) || symbol.st_name >= text.size()) continue;
      const auto rest = text.subspan(symbol.st_name);
      const std::string_view name(rest.data(), strnlen(rest.data(), rest.size()));
      if (name.ends_with(kDescriptorSuffix)) {
        return {base_ + symbol.st_value,
                std::string(name.substr(0, name.size() - kDescriptorSuffix.size()))};
      }
    }
    return {};
  }

 private:
  template <class T>
  std::span<const T> array(uint64_t offset, uint64_t count) const {
    const T* first = memory_.locate<T>(base_ + offset, count);
    return {first, first ? count : 0};
  }

  uint64_t dynamicValue(int64_t tag) const {
    const Elf64_Ehdr& header = *memory_.locate<Elf64_Ehdr>(base_);
    for (const Elf64_Phdr& segment : array<Elf64_Phdr>(header.e_phoff, header.e_phnum)) {
      if (segment.p_type != PT_DYNAMIC) continue;
      for (const auto& entry :
           array<Elf64_Dyn>(segment.p_vaddr, segment.p_memsz / sizeof(Elf64_Dyn))) {
        if (entry.d_tag == tag) return entry.d_un.d_val;
      }
    }
    return 0;
  }

  AddressSpace& memory_;
  uint64_t base_;
};

// Looks in the code object around an address. ROCr's own kernels are in none.
template <class Wanted>
Symbol kernelNear(AddressSpace& memory, uint64_t address, Wanted wanted) {
  const uint64_t lowest = memory.find(address).address;
  if (lowest == 0) return {};
  for (uint64_t page = address & ~(kPageSize - 1); page >= lowest; page -= kPageSize) {
    const auto* header = memory.locate<Elf64_Ehdr>(page);
    if (header && memcmp(header->e_ident, ELFMAG, SELFMAG) == 0) {
      return LoadedImage(memory, page).kernelWhere(wanted);
    }
  }
  return {};
}

std::string readableName(const std::string& symbol) {
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, decltype(&free)> demangled(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), free);
  std::string_view name = demangled ? demangled.get() : symbol.c_str();
  for (const std::string_view noise : {"void ", "(anonymous namespace)::"}) {
    if (name.starts_with(noise)) name.remove_prefix(noise.size());
  }
  return std::string(name);
}

}  // namespace

const Kernel* KernelCache::find(uint64_t descriptor) {
  if (const auto known = kernels_.find(descriptor); known != kernels_.end()) return &known->second;
  const auto* fields = memory_.locate<KernelDescriptor>(descriptor);
  if (!fields || descriptor % sizeof(KernelDescriptor) != 0) return nullptr;

  const std::string symbol =
      kernelNear(memory_, descriptor, [&](uint64_t other) { return other == descriptor; }).name;
  // ROCr uploads code with its own kernels, so they always run.
  if (symbol.empty())
    return &(kernels_[descriptor] = {.name = "(built into ROCr)", .isRocrs = true});

  const std::string name = readableName(symbol);
  const bool wanted = std::ranges::any_of(options_.runPrefixes, [&](const std::string& prefix) {
    return symbol.starts_with(prefix) || name.starts_with(prefix);
  });
  return &(kernels_[descriptor] = {name, wanted || !options_.skipShaders, *fields});
}

uint64_t KernelCache::descriptorOfEntry(uint64_t entry) {
  uint64_t& descriptor = descriptors_[entry];
  if (descriptor != 0) return descriptor;
  const auto leadsThere = [&](uint64_t address) {
    const auto* fields = memory_.locate<KernelDescriptor>(address);
    return fields && address % sizeof *fields == 0 && address + fields->entryOffset == entry;
  };
  return descriptor = kernelNear(memory_, entry, leadsThere).descriptor;
}

bool KernelCache::hasKernelIn(const MappedRange& range) const {
  const auto first = kernels_.lower_bound(range.address);
  return first != kernels_.end() && first->first - range.address < range.size;
}

}  // namespace hipshot::emulator
