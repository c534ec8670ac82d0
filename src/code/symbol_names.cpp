#include "code/symbol_names.hpp"

#include <link.h>

namespace hipshot::code {
namespace {

bool holds(Bytes range, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(range.data()) <
         range.size();
}

}  // namespace

SymbolNames::SymbolNames(const void* wrapper) {
  // The loader holds a lock during the walk, so nothing in it may throw.
  struct Search {
    const void* wrapper;
    uintptr_t base = 0;
    std::span<const ElfW(Phdr)> segments;

    Bytes rangeOf(const ElfW(Phdr) & segment) const {
      return {reinterpret_cast<const std::byte*>(base + segment.p_vaddr),
              segment.p_type == PT_LOAD ? segment.p_memsz : 0};
    }
  } search = {wrapper};
  const auto visit = [](dl_phdr_info* object, size_t /*size*/, void* state) {
    Search& search = *static_cast<Search*>(state);
    search.base = object->dlpi_addr;
    search.segments = {object->dlpi_phdr, object->dlpi_phnum};
    return static_cast<int>(std::ranges::any_of(search.segments, [&](const auto& segment) {
      return holds(search.rangeOf(segment), search.wrapper);
    }));
  };
  if (dl_iterate_phdr(visit, &search) == 0) return;
  for (const auto& segment : search.segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) == 0) {
      constants_.push_back(search.rangeOf(segment));
    }
  }
}

const char* SymbolNames::keep(const char* name) {
  require(name != nullptr, "a symbol's name is null");
  if (std::ranges::any_of(constants_, [&](Bytes range) { return holds(range, name); })) return name;
  return copies_.emplace_front(name).c_str();
}

}  // namespace hipshot::code
