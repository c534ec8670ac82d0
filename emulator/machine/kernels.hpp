// What the command processor knows about the kernels that it has been asked to run.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "machine/memory.hpp"
#include "options.hpp"

namespace hipshot::emulator {

struct KernelDescriptor {
  uint32_t groupSegmentSize;
  uint32_t privateSegmentSize;
  uint32_t kernargSize;
  uint32_t reserved0;
  int64_t entryOffset;
  std::array<uint32_t, 5> reserved1;
  uint32_t resources3;
  uint32_t resources1;
  uint32_t resources2;
  uint16_t properties;
  uint16_t preload;
  uint32_t reserved2;
};
static_assert(sizeof(KernelDescriptor) == 64);

struct Kernel {
  std::string name;               // as a programmer writes it; for messages
  bool runs = true;               // false under skip-shaders
  KernelDescriptor descriptor{};  // all zero for ROCr's own
  bool isRocrs = false;
};

class KernelCache {
 public:
  KernelCache(AddressSpace& memory, const Options& options) : memory_(memory), options_(options) {}

  // Null unless the descriptor is mapped and aligned. The answer is valid until `clear`.
  const Kernel* find(uint64_t descriptor);
  // Of the kernel of a code object whose first instruction is there, or zero.
  uint64_t descriptorOfEntry(uint64_t entry);
  bool hasKernelIn(const MappedRange& range) const;
  void clear() {
    kernels_.clear();
    descriptors_.clear();
  }

 private:
  AddressSpace& memory_;
  const Options& options_;
  std::map<uint64_t, Kernel> kernels_;        // by descriptor address
  std::map<uint64_t, uint64_t> descriptors_;  // by entry address
};

}  // namespace hipshot::emulator
