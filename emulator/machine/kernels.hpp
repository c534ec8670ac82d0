// What the command processor knows about the kernels that it has been asked to run.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "machine/memory.hpp"
#include "options.hpp"

namespace hipshot::emulator {

struct Kernel {
  std::string name;  // as a programmer writes it; for messages
  bool runs = true;  // false under skip-shaders
  uint32_t groupSegmentSize = 0;
  uint32_t privateSegmentSize = 0;
  uint32_t kernargSize = 0;
  uint32_t waveSize = 64;
  bool isRocrs = false;
};

class KernelCache {
 public:
  KernelCache(AddressSpace& memory, const Options& options) : memory_(memory), options_(options) {}

  // Null unless the descriptor is mapped and aligned. The answer is valid until `clear`.
  const Kernel* find(uint64_t descriptor);
  bool hasKernelIn(const MappedRange& range) const;
  void clear() { kernels_.clear(); }

 private:
  AddressSpace& memory_;
  const Options& options_;
  std::map<uint64_t, Kernel> kernels_;  // by descriptor address
};

}  // namespace hipshot::emulator
