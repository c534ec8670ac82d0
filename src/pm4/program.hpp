// What a kernel's descriptor means for the registers. Firmware works that out for each AQL
// dispatch, and a PM4 buffer has to do it itself.

#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>

#include "device/isa.hpp"

namespace hipshot::pm4 {

using Word = uint32_t;

// gfx10.3, gfx11 and gfx11.5, which have the same registers and caches. Every ISA here is that
// of the silicon: a gfx10.1 that is passed off as gfx10.3 needs another wait, and WSL skips
// buffers.
bool isSupportedOn(const device::Isa& isa);

struct Program {
  uint64_t entry;
  Word resources1;
  Word resources2;  // without the size of LDS
  Word resources3;
  bool isWave32;
  // The scalar registers that it is started with, in this order.
  bool takesScratchBuffer;
  bool takesArguments;
};

// Remembers the programs of descriptors, which is right only while their code stays loaded.
class Programs {
 public:
  // Null if the kernel needs what only firmware can give it: scratch, its packet or its queue.
  const Program* find(uint64_t descriptor, const device::Isa& isa) {
    if (descriptor != latestDescriptor_) lookUp(descriptor, isa);
    return latest_;
  }

 private:
  void lookUp(uint64_t descriptor, const device::Isa& isa);

  uint64_t latestDescriptor_ = 0;
  const Program* latest_ = nullptr;
  std::unordered_map<uint64_t, std::optional<Program>> known_;
};

}  // namespace hipshot::pm4
