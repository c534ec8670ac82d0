// Global memory as one time slice sees it.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "dispatch.hpp"
#include "lanes.hpp"

namespace hipshot::emulator::shader {

// Faults unwind to the scheduler, which adds the instruction's offset.
[[noreturn]] void raise(Fault::Kind kind, std::string message);
[[noreturn]] void raiseAccess(Fault::Kind kind, U64 address, bool write, const char* reason);

constexpr bool contains(const MappedRange& range, U64 address, U64 size) {
  return address - range.address < range.size && address - range.address + size <= range.size;
}

// Remembers the machine's last few translations.
class AddressSpace {
 public:
  explicit AddressSpace(Machine& machine) : machine_(machine) {}

  Machine& machine() { return machine_; }
  void forget() {
    known_ = 0;
    seams_.clear();
  }

  // The range that holds all of an access, or a fault.
  MappedRange rangeOf(U64 address, U64 size, bool write) {
    for (size_t slot = 0; slot < known_; ++slot) {
      if (contains(ranges_[slot], address, size)) return ranges_[slot];
    }
    return translate(address, size, write);
  }

  void report(U64 address, U64 size, Access access) {
    if (machine_.observer != nullptr) [[unlikely]] {
      machine_.observer->observe(address, size, access);
    }
  }

  const std::byte* readable(U64 address, U64 size) {
    const MappedRange range = rangeOf(address, size, false);
    return range.host + (address - range.address);
  }

 private:
  struct UnmapSeam {
    void operator()(std::byte* pages) const;
  };

  MappedRange translate(U64 address, U64 size, bool write);
  MappedRange seamBetween(const MappedRange& low, const MappedRange& high);

  Machine& machine_;
  std::array<MappedRange, 8> ranges_;
  size_t known_ = 0;
  size_t evictions_ = 0;
  std::vector<std::unique_ptr<std::byte, UnmapSeam>> seams_;
};

}  // namespace hipshot::emulator::shader
