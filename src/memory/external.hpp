// Device memory that another API or process has exported as a DMA buffer, or has from ROCr.

#pragma once

#include "memory/allocations.hpp"

namespace hipshot::memory {

class ExternalMemory {
 public:
  // Keeps a duplicate of the descriptor. Throws unless its buffer has at least `bytes`.
  ExternalMemory(int descriptor, size_t bytes, device::Device& device);
  ExternalMemory(const ExternalMemory&) = delete;
  ~ExternalMemory();

  // Maps part of it at a new address. The result outlives this object, until unmapExternal().
  Allocation& map(size_t offset, size_t bytes, device::Device& device) const;

 private:
  const size_t bytes_;
  int descriptor_ = -1;
};

// `address` is where a mapping starts.
void unmapExternal(void* address);

// The rest of an allocation that another client of ROCr, such as OpenMP's runtime, has on one of
// our GPUs. It may be freed without our knowledge, so it never enters the table.
struct Borrowed {
  device::Device* device = nullptr;  // null if the pointer is to nothing of the kind
  size_t bytes = 0;
};
Borrowed findBorrowed(const void* pointer);

}  // namespace hipshot::memory
