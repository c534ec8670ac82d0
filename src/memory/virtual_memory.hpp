// Addresses and physical memory as separate things. Sizes are multiples of kPageBytes.

#pragma once

#include <memory>
#include <vector>

#include "device/device_set.hpp"

namespace hipshot::memory {

inline constexpr size_t kPageBytes = 4096;

// Device memory without an address. It may be mapped at several.
class PhysicalMemory {
 public:
  // `flags` are those of allocateOnDevice().
  PhysicalMemory(device::Device& device, size_t bytes, unsigned flags = hipDeviceMallocDefault);
  // What some process has exported. Only the driver knows its size, so bytes() is SIZE_MAX.
  explicit PhysicalMemory(int descriptor);
  PhysicalMemory(const PhysicalMemory&) = delete;
  PhysicalMemory& operator=(const PhysicalMemory&) = delete;
  ~PhysicalMemory();

  size_t bytes() const { return bytes_; }
  hsa_amd_vmem_alloc_handle_t handle() const { return handle_; }

 private:
  size_t bytes_;
  hsa_amd_vmem_alloc_handle_t handle_{};
};

// Reserved addresses.
class AddressRange {
 public:
  using Pieces = std::vector<std::shared_ptr<PhysicalMemory>>;

  // It starts at `wish` if that is not null and the addresses there are free.
  explicit AddressRange(size_t bytes, size_t alignment = 0, const void* wish = nullptr);
  AddressRange(AddressRange&& other) noexcept;
  AddressRange& operator=(AddressRange&&) = delete;
  ~AddressRange();

  std::byte* address() const { return address_; }
  size_t bytes() const { return bytes_; }
  bool holds(const std::byte* start, size_t bytes) const;
  bool isMapped() const { return !pieces_.empty(); }

  // Lays the pieces end to end, for a set of GPUs with one bit for each.
  void map(const Pieces& pieces, device::DeviceSet devices);
  // No GPU may be using the range.
  void unmap() noexcept;

 private:
  std::byte* address_ = nullptr;
  size_t bytes_;
  Pieces pieces_;
};

}  // namespace hipshot::memory
