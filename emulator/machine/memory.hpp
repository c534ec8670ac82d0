// Memory that the driver hands out, and each GPU's view of it.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <utility>

#include "machine/svm.hpp"
#include "shader/dispatch.hpp"

namespace hipshot::emulator {

using shader::MappedRange;

// Coarse memory may stay in a GPU's cache until a fence of system scope.
enum class Coherence { Coherent, CoarseHost, CoarseDevice };

// Pages that a GPU can be given: a piece of the memory file, or pinned pages of the process.
struct Buffer {
  uint64_t fileOffset = 0;  // unique and never zero, so it also serves as the buffer's handle
  uint64_t size = 0;
  std::byte* host = nullptr;
  bool isPinned = false;
  int imported = -1;  // for a share of some memory file: the share's descriptor
  bool isShared = false;
  bool isExecutable = false;
  Coherence coherence = Coherence::Coherent;
};

// What the driver needs to know of a buffer that it is given a share of.
struct ShareInfo {
  uint64_t size = 0;
  uint64_t fileOffset = 0;  // in the process that allocated it
  int32_t process = 0;
  uint32_t gpuId = 0;
  uint32_t flags = 0;  // KFD_IOC_ALLOC_MEM_FLAGS_*
};

// One sparse file behind all buffers. Its descriptor stands in for the device files, so ROCr maps a
// buffer with a plain mmap. Pages cost nothing until they are touched.
//
// A share of a buffer, which plays a DMA buffer, is a descriptor of the file opened anew. It is
// positioned at the buffer, which its ShareInfo and metadata precede, and has a read lock there, as
// the owner has too. Whoever lets go of the last lock frees the pages.
//
// Lifetime: outlives its buffers.
class MemoryFile {
 public:
  static constexpr uint64_t kAlignment = 2 << 20;

  MemoryFile();

  int descriptor() const { return descriptor_; }

  // These throw std::system_error.
  std::shared_ptr<Buffer> allocate(uint64_t size);
  std::shared_ptr<Buffer> pin(uint64_t hostAddress, uint64_t size);
  // These return a descriptor that the caller closes.
  int share(Buffer& buffer, uint32_t gpuId, uint32_t flags) const;
  // `file` is the memory file's descriptor in that process.
  static int openShare(int process, int file, uint64_t fileOffset);
  static ShareInfo describe(int share);
  // The result has a handle of its own, but its pages are not at that offset.
  std::shared_ptr<Buffer> import(int share);

  // Bytes that belong to a shared buffer, and that every process with a share sees. They start as
  // zeros. These return whether they succeeded.
  bool writeMetadata(const Buffer& buffer, std::span<const std::byte> metadata) const;
  bool readMetadata(const Buffer& buffer, std::span<std::byte> metadata) const;

 private:
  uint64_t takeOffset(uint64_t size);
  // A descriptor, and the offset in its file.
  std::pair<int, off_t> placeOfMetadata(const Buffer& buffer) const;

  int descriptor_;
  uint64_t nextOffset_ = kAlignment;
};

// One GPU's page table: the driver's buffers, and shared virtual memory. A mapping keeps its buffer
// alive.
class AddressSpace {
 public:
  AddressSpace(SvmRanges& svm, unsigned gpu) : svm_(svm), gpu_(gpu) {}

  // Replaces any mapping that starts at the same address.
  void map(MappedRange range, std::shared_ptr<Buffer> buffer = nullptr);
  // Returns what was mapped at `address`, or an empty range.
  MappedRange unmap(uint64_t address);
  bool hasBufferIn(uint64_t address, uint64_t size) const;

  // The mapping that contains `address`, or an empty range.
  MappedRange find(uint64_t address) {
    MappedRange& recent = recent_[(address >> 12) % recent_.size()];
    if (address - recent.address >= recent.size) recent = search(address);
    return recent.size != 0 ? recent : svm_.reachableBy(gpu_, address);
  }

  // Shared virtual memory counts as coherent.
  Coherence coherenceAt(uint64_t address) const;
  bool isExecutable(uint64_t address) const;

  // Where the host reaches `count` objects at a GPU address; null unless one mapping holds them
  // all.
  template <class T>
  T* locate(uint64_t address, uint64_t count = 1) {
    const MappedRange range = find(address);
    const uint64_t offset = address - range.address;
    if (offset >= range.size || count > (range.size - offset) / sizeof(T)) return nullptr;
    return reinterpret_cast<T*>(range.host + offset);
  }

 private:
  struct Mapping {
    MappedRange range;
    std::shared_ptr<Buffer> buffer;
  };

  // Null if there is none.
  const Mapping* mappingAt(uint64_t address) const;
  MappedRange search(uint64_t address) const;

  SvmRanges& svm_;
  const unsigned gpu_;
  std::map<uint64_t, Mapping> mappings_;
  std::array<MappedRange, 127> recent_{};  // prime, since allocations are aligned to powers of two
};

}  // namespace hipshot::emulator
