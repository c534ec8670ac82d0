// Remembers who last read and wrote each byte, and reports accesses that nothing orders.
#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "machine/memory.hpp"
#include "shader/dispatch.hpp"
#include "strict/byte_set.hpp"
#include "strict/ordering.hpp"

namespace hipshot::emulator::strict {

// Accesses are gathered for one time slice, in which nothing else runs, and judged at its end. They
// are kept by the host's address for the bytes, which is the same through every GPU and mapping.
class Accesses final : public shader::Observer {
 public:
  Accesses(Ordering& ordering, Findings& findings) : ordering_(ordering), findings_(findings) {}

  void beginSlice(const Actor& actor, AddressSpace& memory);
  void observe(uint64_t address, uint64_t size, shader::Access access) override;
  void observeSystemRelease() override { hasReleased_ = true; }
  void endSlice();

  // `address` is the host's own, for bytes that are at `host`.
  void checkHostRead(uint64_t address, const std::byte* host, uint64_t size);
  bool isWrittenByGpu(const void* host) const;
  void forget(const MappedRange& range);

 private:
  // What one actor did to a page in one way, less what later accesses stand in for.
  struct Record {
    Actor actor;
    shader::Access access;
    ByteSet bytes;
  };

  // What one GPU has read and written in a page of coarse host memory since its last system
  // acquire.
  struct Cached {
    uint32_t gpu = 0;
    uint64_t systemAcquires = 0;
    ByteSet bytes;
    std::array<std::byte, kPageBytes> values{};
  };

  struct Touch;

  struct Page {
    uint64_t slice = 0;  // the latest to touch it
    Touch* touch = nullptr;
    std::vector<Record> history;
    std::unique_ptr<Cached> cached;  // for the GPU that came last
  };

  // What the slice has done to one page.
  struct Touch {
    ByteSet& bytes(shader::Access access) { return byAccess[static_cast<size_t>(access)]; }
    bool hasWrites() {
      return !bytes(shader::Access::kWrite).isEmpty() ||
             !bytes(shader::Access::kAtomicWrite).isEmpty();
    }

    uint64_t address;  // of the page, on the GPU
    const std::byte* host;
    Page* page;
    Coherence coherence;
    std::array<ByteSet, 4> byAccess;
    ByteSet scalarReads;            // among the plain ones
    std::vector<std::byte> before;  // the page as the slice found it, if a check needs that
  };

  struct Recent {
    uint64_t slice = 0;
    uint64_t address = 0;  // of a page, on the GPU
    Touch* touch = nullptr;
  };

  // Null if the address is not mapped.
  Touch* touchAt(uint64_t address);
  Touch& addTouch(Page& page, uint64_t address, const std::byte* host);
  bool isOrdered(const Actor& earlier) const;
  bool isVisible(const Actor& writer) const;
  void synchronize(Touch& touch);
  void checkReads(Touch& touch);
  void checkScalarReads(const Touch& touch, const Record& write);
  void checkWrites(Touch& touch);
  void checkWriteBacks(Touch& touch);
  void checkCached(Touch& touch);
  void remember(Touch& touch, shader::Access access);
  void reportRace(const char* verb, uint64_t address, const Record& other);
  void reportStaleRead(uint64_t address, const Actor& writer);

  Ordering& ordering_;
  Findings& findings_;
  std::map<const std::byte*, Page> pages_;

  uint64_t slice_ = 0;
  Actor actor_;
  AddressSpace* memory_ = nullptr;
  bool hasReleased_ = false;
  std::deque<Touch> touches_;  // the first `touchCount_`; the rest are kept for later slices
  size_t touchCount_ = 0;
  std::array<Recent, 1021> recent_{};  // prime, since allocations are aligned to powers of two
};

}  // namespace hipshot::emulator::strict
