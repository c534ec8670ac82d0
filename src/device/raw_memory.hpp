// Memory straight from ROCr's pools. memory/ keeps track of what programs allocate.

#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "base/hsa.hpp"

namespace hipshot::device {

// An agent's pools. One that it lacks has a null handle.
struct Pools {
  hsa_amd_memory_pool_t coarseGrained{};  // coherent at fences
  hsa_amd_memory_pool_t fineGrained{};    // coherent at every access
  hsa_amd_memory_pool_t extendedScope{};  // fine-grained and uncached
  hsa_amd_memory_pool_t kernarg{};        // host only: uncached, for what the GPU's front end reads

  static Pools of(hsa_agent_t agent);
};

// Whether `agent` can be given access to memory from `pool`.
bool canReach(hsa_agent_t agent, hsa_amd_memory_pool_t pool);

// Gives the driver what a higher layer keeps for later use. Allocations happen under all kinds of
// locks, so it must not wait for the GPU, nor for a lock that is ever held over an allocation.
using Trimmer = void (*)();

void addTrimmer(Trimmer trimmer);
void runTrimmers();

// Calls `allocate`, which returns ROCr's status, and if memory ran out, once more after a trim.
// Every call that takes memory from the driver goes through here, for the program or the library.
template <class Allocate>
hsa_status_t trimmingIfShort(Allocate allocate) {
  const hsa_status_t status = allocate();
  if (status != HSA_STATUS_ERROR_OUT_OF_RESOURCES) [[likely]] {
    return status;
  }
  runTrimmers();
  return allocate();
}

struct FreeRawMemory {
  void operator()(void* address) const { hsa_amd_memory_pool_free(address); }
};
using RawMemory = std::unique_ptr<std::byte, FreeRawMemory>;

// Page-aligned memory that the pool's owner and `visitors` can use. `flags` are ROCr's.
RawMemory allocateRaw(hsa_amd_memory_pool_t pool, size_t bytes,
                      std::span<const hsa_agent_t> visitors = {}, uint32_t flags = 0);

}  // namespace hipshot::device
