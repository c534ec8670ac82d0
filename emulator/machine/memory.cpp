#include "machine/memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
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

constexpr uint64_t kInfoBytes = 4096;

bool setLock(int file, uint64_t offset, short type) {
  flock range = {
      .l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(offset), .l_len = 1};
  return fcntl(file, F_OFD_SETLK, &range) == 0;
}

void freePages(int file, uint64_t offset, uint64_t size) {
  fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            static_cast<off_t>(offset - kInfoBytes), static_cast<off_t>(size + kInfoBytes));
}

void letGo(int file, uint64_t offset, uint64_t size) {
  if (setLock(file, offset, F_WRLCK)) freePages(file, offset, size);
  setLock(file, offset, F_UNLCK);
}

std::byte* mapPages(int file, uint64_t offset, uint64_t size) {
  void* host =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, static_cast<off_t>(offset));
  if (host == MAP_FAILED) fail(errno, "mapping");
  madvise(host, size, MADV_DONTDUMP);
  return static_cast<std::byte*>(host);
}

}  // namespace

MemoryFile::MemoryFile() : descriptor_(memfd_create("hipshot-emulator", MFD_CLOEXEC)) {
  if (descriptor_ < 0 || ftruncate(descriptor_, kFileBytes) != 0) {
    fail(errno, "creating the GPU's memory");
  }
}

uint64_t MemoryFile::takeOffset(uint64_t size) {
  if (size > kFileBytes - nextOffset_) fail(ENOMEM, "allocating");
  return std::exchange(
      nextOffset_, nextOffset_ + (size + kInfoBytes + kAlignment - 1) / kAlignment * kAlignment);
}

std::shared_ptr<Buffer> MemoryFile::allocate(uint64_t size) {
  const uint64_t offset = takeOffset(size);
  std::byte* host = mapPages(descriptor_, offset, size);
  const auto release = [file = descriptor_](Buffer* buffer) {
    munmap(buffer->host, buffer->size);
    (buffer->isShared ? letGo : freePages)(file, buffer->fileOffset, buffer->size);
    delete buffer;
  };
  return {new Buffer{offset, size, host}, release};
}

int MemoryFile::share(Buffer& buffer, uint32_t gpuId, uint32_t flags) const {
  if (buffer.isPinned) fail(EINVAL, "sharing pinned pages");
  if (buffer.imported >= 0)
    return openShare(getpid(), buffer.imported, describe(buffer.imported).fileOffset);
  const ShareInfo info = {buffer.size, buffer.fileOffset, getpid(), gpuId, flags};
  if (!std::exchange(buffer.isShared, true) &&
      (pwrite(descriptor_, &info, sizeof info, static_cast<off_t>(buffer.fileOffset - kInfoBytes)) <
           0 ||
       !setLock(descriptor_, buffer.fileOffset, F_RDLCK))) {
    fail(errno, "sharing");
  }
  return openShare(getpid(), descriptor_, buffer.fileOffset);
}

int MemoryFile::openShare(int process, int file, uint64_t fileOffset) {
  const int share = open(fmt::format("/proc/{}/fd/{}", process, file).c_str(), O_RDWR | O_CLOEXEC);
  if (share < 0) fail(errno, "opening a share");
  if (lseek(share, static_cast<off_t>(fileOffset), SEEK_SET) < 0 ||
      !setLock(share, fileOffset, F_RDLCK)) {
    close(share);
    fail(EINVAL, "opening a share");
  }
  return share;
}

ShareInfo MemoryFile::describe(int share) {
  const off_t offset = lseek(share, 0, SEEK_CUR);
  ShareInfo info;
  if (pread(share, &info, sizeof info, offset - off_t{kInfoBytes}) != sizeof info ||
      std::cmp_not_equal(info.fileOffset, offset)) {
    fail(EINVAL, "reading a share");
  }
  return info;
}

std::shared_ptr<Buffer> MemoryFile::import(int share) {
  const ShareInfo info = describe(share);
  const auto release = [info](Buffer* buffer) {
    if (buffer->host != nullptr) munmap(buffer->host, info.size);
    letGo(buffer->imported, info.fileOffset, info.size);
    close(buffer->imported);
    delete buffer;
  };
  const std::shared_ptr<Buffer> buffer(
      new Buffer{.fileOffset = takeOffset(1),
                 .size = info.size,
                 .imported = openShare(getpid(), share, info.fileOffset)},
      release);
  buffer->host = mapPages(buffer->imported, info.fileOffset, info.size);
  return buffer;
}

std::pair<int, off_t> MemoryFile::placeOfMetadata(const Buffer& buffer) const {
  constexpr off_t kBeforeBuffer = kInfoBytes - sizeof(ShareInfo);
  if (buffer.imported < 0)
    return {descriptor_, static_cast<off_t>(buffer.fileOffset) - kBeforeBuffer};
  return {buffer.imported, lseek(buffer.imported, 0, SEEK_CUR) - kBeforeBuffer};
}

bool MemoryFile::writeMetadata(const Buffer& buffer, std::span<const std::byte> metadata) const {
  const auto [file, offset] = placeOfMetadata(buffer);
  return pwrite(file, metadata.data(), metadata.size(), offset) == std::ssize(metadata);
}

bool MemoryFile::readMetadata(const Buffer& buffer, std::span<std::byte> metadata) const {
  const auto [file, offset] = placeOfMetadata(buffer);
  return pread(file, metadata.data(), metadata.size(), offset) == std::ssize(metadata);
}

std::shared_ptr<Buffer> MemoryFile::pin(uint64_t hostAddress, uint64_t size) {
  auto* host = reinterpret_cast<std::byte*>(hostAddress);
  // Fails if any of the pages does not exist, and touches none.
  if (msync(host, size, MS_ASYNC) != 0) fail(EFAULT, "pinning");
  return std::make_shared<Buffer>(Buffer{takeOffset(1), size, host, true});
}

void AddressSpace::map(MappedRange range, std::shared_ptr<Buffer> buffer) {
  unmap(range.address);
  svm_.forget(range.address, range.size);
  mappings_[range.address] = {range, std::move(buffer)};
}

MappedRange AddressSpace::unmap(uint64_t address) {
  const auto removed = mappings_.extract(address);
  if (!removed) return {};
  recent_.fill({});
  return removed.mapped().range;
}

bool AddressSpace::hasBufferIn(uint64_t address, uint64_t size) const {
  const auto above = mappings_.lower_bound(address);
  return search(address).size != 0 || (above != mappings_.end() && above->first - address < size);
}

Coherence AddressSpace::coherenceAt(uint64_t address) const {
  const Mapping* mapping = mappingAt(address);
  return mapping && mapping->buffer ? mapping->buffer->coherence : Coherence::Coherent;
}

bool AddressSpace::isExecutable(uint64_t address) const {
  const Mapping* mapping = mappingAt(address);
  return mapping && mapping->buffer && mapping->buffer->isExecutable;
}

const AddressSpace::Mapping* AddressSpace::mappingAt(uint64_t address) const {
  const auto above = mappings_.upper_bound(address);
  if (above == mappings_.begin()) return nullptr;
  const Mapping& mapping = std::prev(above)->second;
  return address - mapping.range.address < mapping.range.size ? &mapping : nullptr;
}

MappedRange AddressSpace::search(uint64_t address) const {
  const Mapping* mapping = mappingAt(address);
  return mapping ? mapping->range : MappedRange{};
}

}  // namespace hipshot::emulator
