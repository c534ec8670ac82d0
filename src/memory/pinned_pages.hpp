// Pageable memory, made reachable for one GPU for the length of a copy.

#pragma once

#include <memory>

#include "device/device.hpp"

namespace hipshot::memory {

class PinnedPages {
 public:
  PinnedPages() = default;
  // The driver may refuse, as it can for read-only pages.
  PinnedPages(std::byte* start, size_t bytes, const device::Device& gpu);

  // Where the GPU has `start`. Null after a refusal.
  std::byte* address() const { return static_cast<std::byte*>(address_); }

 private:
  struct Unpin {
    void operator()(std::byte* start) const { hsa_amd_memory_unlock(start); }
  };

  std::unique_ptr<std::byte, Unpin> start_;
  void* address_ = nullptr;
};

}  // namespace hipshot::memory
