// Storage for kernel arguments, shared by everything that launches on one GPU.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "base/fast_mutex.hpp"
#include "base/intrusive_list.hpp"

namespace hipshot::aql {

// Hands out blocks from slabs of GPU-visible memory. Each slab serves one block size, and goes back
// once it is empty and enough are spare. All bookkeeping is on the host, because the memory may be
// behind the PCIe BAR, where reads are slow.
//
// Threading: any thread may call it.
class KernargSlabs {
  struct Slab;

 public:
  static constexpr size_t kGranule = 64;
  static constexpr size_t kSlabBytes = size_t{64} * 1024;
  // Wide loads can read past a kernel's last argument, so the end of a slab stays unused.
  static constexpr size_t kUsableBytes = kSlabBytes - kGranule;

  // Where slabs come from. Memory is page-aligned; `allocate` throws when there is none.
  struct Source {
    std::function<void*(size_t bytes)> allocate;
    std::function<void(void*)> free;
    // If so, the slabs are never destroyed, and a thread gives back empty ones that go unused.
    bool lastsForGood = false;
  };

  // Aligned to the largest power of two, from 64 bytes to a page, that divides its size. It is one
  // word, because every node of an exec has one.
  class Block {
   public:
    Block() = default;
    explicit operator bool() const { return slab_ != 0; }
    std::byte* address() const { return slab().memory + size_t{granule_} * kGranule; }
    size_t bytes() const { return slab().granulesPerBlock * kGranule; }

   private:
    friend KernargSlabs;
    Block(Slab& slab, size_t granule)
        : slab_(reinterpret_cast<uintptr_t>(&slab) / alignof(Slab)), granule_(granule) {}
    Slab& slab() const { return *reinterpret_cast<Slab*>(uintptr_t{slab_} * alignof(Slab)); }

    uint64_t slab_ : 54 = 0;
    uint64_t granule_ : 10 = 0;
  };

  // Holds the slabs' lock, so that a graph's many blocks cost one acquisition.
  class Access {
   public:
    explicit Access(KernargSlabs& slabs) : slabs_(slabs), lock_(slabs.lock_) {}
    Block allocate(size_t bytes);
    // The GPU must be done with it. A null block is ignored.
    void free(Block block) noexcept;

   private:
    KernargSlabs& slabs_;
    std::scoped_lock<FastMutex> lock_;
  };

  class Freer;

  // A block that is freed with its owner.
  class OwnedBlock {
   public:
    OwnedBlock() = default;
    OwnedBlock(KernargSlabs& slabs, size_t bytes)
        : OwnedBlock(slabs, Access(slabs).allocate(bytes)) {}
    OwnedBlock(KernargSlabs& slabs, Block block) : slabs_(&slabs), block_(block) {}
    OwnedBlock(OwnedBlock&& other) noexcept : slabs_(other.slabs_), block_(other.release()) {}
    OwnedBlock& operator=(OwnedBlock&& other) noexcept {
      std::swap(slabs_, other.slabs_);
      std::swap(block_, other.block_);
      return *this;
    }
    ~OwnedBlock() {
      if (block_) Access(*slabs_).free(block_);
    }

    explicit operator bool() const { return static_cast<bool>(block_); }
    std::byte* address() const { return block_.address(); }
    size_t bytes() const { return block_.bytes(); }
    Block release() { return std::exchange(block_, {}); }

   private:
    friend Freer;

    KernargSlabs* slabs_ = nullptr;
    Block block_;
  };

  // Frees one block after another, and keeps the lock of their slabs in between.
  class Freer {
   public:
    void operator()(OwnedBlock block) noexcept {
      if (std::exchange(locked_, block.slabs_) != block.slabs_) access_.emplace(*locked_);
      if (access_) access_->free(block.release());
    }

   private:
    KernargSlabs* locked_ = nullptr;
    std::optional<Access> access_;
  };

  explicit KernargSlabs(Source source) : source_(std::move(source)) {}
  KernargSlabs(const KernargSlabs&) = delete;
  KernargSlabs& operator=(const KernargSlabs&) = delete;
  // Every block must have been freed.
  ~KernargSlabs();

 private:
  static constexpr size_t kMaxSpareSlabs = 256;
  static constexpr size_t kSpareSlabsWorthTrimming = 16;

  struct Slab {
    std::byte* memory = nullptr;
    size_t granulesPerBlock = 0;
    uint32_t live = 0;
    uint32_t capacity = 0;
    uint32_t untouched = 0;       // blocks from this one on have never been handed out
    std::vector<uint16_t> freed;  // first granules; has room for every block
    Links<Slab> links;            // in a list of open, full or spare slabs
  };
  using SlabList = IntrusiveList<Slab, &Slab::links>;

  static bool isOversized(size_t granules) { return granules * kGranule > kUsableBytes; }
  SlabList& openSlabs(size_t granules) { return open_[isOversized(granules) ? 0 : granules]; }
  Slab& openSlab(size_t granules);
  void retire(Slab& slab) noexcept;
  bool trim() noexcept;
  void discard(Slab& slab) const noexcept;

  Source source_;
  FastMutex lock_;
  // By granules per block, the slabs with room. An oversized block fills a slab of its own, which
  // only passes through list 0.
  std::array<SlabList, kSlabBytes / kGranule> open_{};
  SlabList full_;
  SlabList spare_;              // the latest first
  size_t untouchedSpares_ = 0;  // since the last trim
  bool isTrimming_ = false;
};

}  // namespace hipshot::aql
