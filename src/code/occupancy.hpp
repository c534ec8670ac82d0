// How many workgroups of a kernel a GPU holds at once.

#pragma once

#include "code/kernel.hpp"

namespace hipshot::code {

class Occupancy {
 public:
  Occupancy(const Kernel& kernel, size_t dynamicGroupBytes);

  // `blockSize` is not zero. A multiprocessor is what hipDeviceProp_t counts.
  uint32_t blocksPerMultiprocessor(uint32_t blockSize) const;
  uint32_t blocksPerGpu(uint32_t blockSize) const;

  // The largest that the kernel's registers and launch bounds allow, up to `limit`.
  uint32_t largestBlock(uint32_t limit) const;

 private:
  uint32_t blocksPerUnit(uint32_t blockSize) const;

  const Kernel& kernel_;
  // A unit holds whole workgroups: a compute unit, or on RDNA a pair of them.
  uint32_t computeUnitsPerUnit_;
  uint32_t wavesPerUnit_;
  uint32_t blocksThatLdsAllows_;
};

}  // namespace hipshot::code
