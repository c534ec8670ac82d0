// The memory of PM4 buffers. They lie where ROCr keeps its own: in executable host memory that the
// GPU does not cache. So they need no flush, and the host can read them.

#pragma once

#include <bit>

#include "aql/kernarg_slabs.hpp"
#include "device/device.hpp"
#include "device/raw_memory.hpp"
#include "pm4/program.hpp"

namespace hipshot::publication {

inline aql::KernargSlabs::OwnedBlock allocateBuffer(size_t words, device::Device& device) {
  struct Slabs : aql::KernargSlabs {
    explicit Slabs(device::Device& gpu)
        : KernargSlabs({[&gpu](size_t bytes) -> void* {
                          return device::allocateRaw(gpu.hostPools.kernarg, bytes, {&gpu.agent, 1},
                                                     HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG)
                              .release();
                        },
                        device::FreeRawMemory{}, true}) {}
  };
  // A slab serves one size, so few sizes are used.
  constexpr size_t kGranule = Slabs::kGranule;
  return {device::stateOf<Slabs>(device),
          std::bit_ceil(words * sizeof(pm4::Word) + kGranule) - kGranule};
}

inline pm4::Word* wordsOf(const aql::KernargSlabs::OwnedBlock& buffer) {
  return reinterpret_cast<pm4::Word*>(buffer.address());
}

}  // namespace hipshot::publication
