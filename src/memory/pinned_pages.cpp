#include "memory/pinned_pages.hpp"

namespace hipshot::memory {

PinnedPages::PinnedPages(std::byte* start, size_t bytes, const device::Device& gpu) {
  // Unpinning memory that another client of ROCr has allocated would take its mapping away.
  hsa_amd_pointer_info_t known = {.size = sizeof known};
  check(hsa_amd_pointer_info(start, &known, nullptr, nullptr, nullptr), "look up memory");
  if (known.type != HSA_EXT_POINTER_TYPE_UNKNOWN) return;

  hsa_agent_t agent = gpu.agent;
  if (hsa_amd_memory_lock_to_pool(start, bytes, &agent, 1, gpu.hostPools.fineGrained, 0,
                                  &address_) == HSA_STATUS_SUCCESS) {
    start_.reset(start);
  } else {
    address_ = nullptr;
  }
}

}  // namespace hipshot::memory
