#include "memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

namespace hipshot::emulator {
namespace {

// Offsets are never reused. Counted in units of the alignment, they fit a 32-bit GEM handle.
constexpr uint64_t kFileBytes = MemoryFile::kAlignment << 32;

[[noreturn]] void fail(int error, const char* action) {
  throw std::system_error(error, std::generic_category(), action);
}

}  // namespace

MemoryFile::MemoryFile() : descriptor_(memfd_create("hipshot-emulator", MFD_CLOEXEC)) {
  if (descriptor_ < 0 || ftruncate(descriptor_, kFileBytes) != 0) {
    fail(errno, "creating the GPU's memory");
  }
}

uint64_t MemoryFile::takeOffset(uint64_t size) {
  if (size > kFileBytes - nextOffset_) fail(ENOMEM, "allocating");
  return std::exchange(nextOffset_,
                       nextOffset_ + (size + kAlignment - 1) / kAlignment * kAlignment);
}

std::shared_ptr<Buffer> MemoryFile::allocate(uint64_t size) {
  const uint64_t offset = takeOffset(size);
  void* host = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_,
                    static_cast<off_t>(offset));
  if (host == MAP_FAILED) fail(errno, "allocating");
  madvise(host, size, MADV_DONTDUMP);
  const auto release = [file = descriptor_](Buffer* buffer) {
    munmap(buffer->host, buffer->size);
    fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
              static_cast<off_t>(buffer->fileOffset), static_cast<off_t>(buffer->size));
    delete buffer;
  };
  return {new Buffer{offset, size, static_cast<std::byte*>(host)}, release};
}

std::shared_ptr<Buffer> MemoryFile::pin(uint64_t hostAddress, uint64_t size) {
  auto* host = reinterpret_cast<std::byte*>(hostAddress);
  // Fails if any of the pages does not exist, and touches none.
  if (msync(host, size, MS_ASYNC) != 0) fail(EFAULT, "pinning");
  return std::make_shared<Buffer>(Buffer{takeOffset(1), size, host});
}

void AddressSpace::map(MappedRange range, std::shared_ptr<Buffer> buffer) {
  unmap(range.address);
  mappings_[range.address] = {range, std::move(buffer)};
}

MappedRange AddressSpace::unmap(uint64_t address) {
  const auto removed = mappings_.extract(address);
  if (!removed) return {};
  recent_.fill({});
  return removed.mapped().range;
}

MappedRange AddressSpace::search(uint64_t address) const {
  const auto above = mappings_.upper_bound(address);
  if (above == mappings_.begin()) return {};
  const MappedRange& range = std::prev(above)->second.range;
  return address - range.address < range.size ? range : MappedRange{};
}

}  // namespace hipshot::emulator
