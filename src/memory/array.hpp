#pragma once

#include <algorithm>

#include "memory/allocations.hpp"

namespace hipshot::memory {

// A HIP array: ordinary device memory, with its rows and slices packed one after another.
class Array {
 public:
  // Throws unless the descriptor is valid.
  static hipArray_t create(device::Device& device, const HIP_ARRAY3D_DESCRIPTOR& descriptor);
  static Array* find(hipArray_const_t handle);
  static void destroyAllOf(const device::Device& device);
  // No GPU may be using it.
  void destroy();

  const HIP_ARRAY3D_DESCRIPTOR& descriptor() const { return descriptor_; }
  Allocation& storage() const { return *storage_; }

  size_t elementBytes() const { return channelBytes(descriptor_.Format) * descriptor_.NumChannels; }
  size_t rowBytes() const { return descriptor_.Width * elementBytes(); }
  size_t rows() const { return std::max<size_t>(descriptor_.Height, 1); }
  size_t slices() const { return std::max<size_t>(descriptor_.Depth, 1); }

  // Zero for a value that is no format.
  static size_t channelBytes(hipArray_Format format);

 private:
  explicit Array(const HIP_ARRAY3D_DESCRIPTOR& descriptor) : descriptor_(descriptor) {}

  const HIP_ARRAY3D_DESCRIPTOR descriptor_;
  Allocation* storage_ = nullptr;
  hipArray_t handle_ = nullptr;
};

}  // namespace hipshot::memory
