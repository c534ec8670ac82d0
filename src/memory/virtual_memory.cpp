#include "memory/virtual_memory.hpp"

#include <bit>
#include <utility>

#include "memory/source.hpp"

namespace hipshot::memory {

PhysicalMemory::PhysicalMemory(device::Device& device, size_t bytes, unsigned flags)
    : bytes_(bytes) {
  const Source source = sourceFor(device.pools, flags);
  const auto create = [&] {
    return hsa_amd_vmem_handle_create(source.pool, bytes, MEMORY_TYPE_PINNED, source.flags,
                                      &handle_);
  };
  check(device::trimmingIfShort(create), "allocate physical memory");
}

PhysicalMemory::PhysicalMemory(int descriptor) : bytes_(SIZE_MAX) {
  require(hsa_amd_vmem_import_shareable_handle(descriptor, &handle_) == HSA_STATUS_SUCCESS,
          "that is not a descriptor of device memory");
}

PhysicalMemory::~PhysicalMemory() { hsa_amd_vmem_handle_release(handle_); }

AddressRange::AddressRange(size_t bytes, size_t alignment, const void* wish) : bytes_(bytes) {
  // GPUs need the fewest translations for large pages.
  constexpr size_t kLargePageBytes = size_t{2} << 20;
  const size_t least =
      wish != nullptr ? kPageBytes : std::min(std::bit_floor(bytes), kLargePageBytes);
  void* address = nullptr;
  check(hsa_amd_vmem_address_reserve_align(&address, bytes, reinterpret_cast<uintptr_t>(wish),
                                           std::max(alignment, least), 0),
        "reserve addresses");
  address_ = static_cast<std::byte*>(address);
}

AddressRange::AddressRange(AddressRange&& other) noexcept
    : address_(std::exchange(other.address_, nullptr)),
      bytes_(other.bytes_),
      pieces_(std::move(other.pieces_)) {}

AddressRange::~AddressRange() {
  if (address_ == nullptr) return;
  unmap();
  hsa_amd_vmem_address_free(address_, bytes_);
}

bool AddressRange::holds(const std::byte* start, size_t bytes) const {
  const size_t offset = reinterpret_cast<uintptr_t>(start) - reinterpret_cast<uintptr_t>(address_);
  return offset < bytes_ && bytes <= bytes_ - offset;
}

void AddressRange::map(const Pieces& pieces, device::DeviceSet devices) {
  std::vector<hsa_amd_memory_access_desc_t> access;
  for (const device::Device& gpu : devices) access.push_back({HSA_ACCESS_PERMISSION_RW, gpu.agent});
  pieces_.reserve(pieces.size());
  try {
    size_t mapped = 0;
    for (const auto& piece : pieces) {
      check(hsa_amd_vmem_map(address_ + mapped, piece->bytes(), 0, piece->handle(), 0),
            "map memory");
      pieces_.push_back(piece);
      mapped += piece->bytes();
    }
    check(hsa_amd_vmem_set_access(address_, mapped, access.data(), access.size()),
          "give a GPU access to memory");
  } catch (...) {
    unmap();
    throw;
  }
}

void AddressRange::unmap() noexcept {
  std::byte* next = address_;
  for (const auto& piece : pieces_) {
    hsa_amd_vmem_unmap(next, piece->bytes());
    next += piece->bytes();
  }
  pieces_.clear();
}

}  // namespace hipshot::memory
