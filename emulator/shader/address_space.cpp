#include "address_space.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

namespace hipshot::emulator::shader {
namespace {

constexpr U64 kPageBytes = 4096;

}  // namespace

void raise(Fault::Kind kind, std::string message) {
  throw Fault{.kind = kind, .message = std::move(message)};
}

void raiseAccess(Fault::Kind kind, U64 address, bool write, const char* reason) {
  throw Fault{
      .kind = kind,
      .address = address,
      .write = write,
      .message = fmt::format("{} {:#x}, {}", write ? "write to" : "read of", address, reason)};
}

void AddressSpace::UnmapSeam::operator()(std::byte* pages) const { munmap(pages, 2 * kPageBytes); }

// The two pages where mappings meet, mapped side by side for the host too. Empty if that fails.
MappedRange AddressSpace::seamBetween(const MappedRange& low, const MappedRange& high) {
  void* room = mmap(nullptr, 2 * kPageBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (room == MAP_FAILED) return {};
  std::byte* pages = seams_.emplace_back(static_cast<std::byte*>(room)).get();
  const auto alias = [](std::byte* page, std::byte* at) {
    return mremap(page, 0, kPageBytes, MREMAP_MAYMOVE | MREMAP_FIXED, at) != MAP_FAILED;
  };
  if (!alias(low.host + low.size - kPageBytes, pages) || !alias(high.host, pages + kPageBytes))
    return {};
  return {high.address - kPageBytes, 2 * kPageBytes, pages};
}

MappedRange AddressSpace::translate(U64 address, U64 size, bool write) {
  MappedRange range = machine_.translate(address);
  if (range.size == 0) raiseAccess(Fault::Kind::kMemory, address, write, "which is not mapped");
  if (!contains(range, address, size)) {
    const MappedRange following = machine_.translate(range.address + range.size);
    if (following.host == range.host + range.size) {
      range.size += following.size;
    } else if (following.size != 0) {
      range = seamBetween(range, following);
    }
    if (!contains(range, address, size)) {
      raiseAccess(Fault::Kind::kMemory, address, write, "which runs past the end of its mapping");
    }
  }
  return ranges_[known_ < ranges_.size() ? known_++ : evictions_++ % ranges_.size()] = range;
}

}  // namespace hipshot::emulator::shader
