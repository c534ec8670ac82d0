#pragma once

#include <algorithm>

#include "memory/allocations.hpp"
#include "memory/image.hpp"

namespace hipshot::memory {

// A HIP array: ordinary device memory, so that the ordinary kernel copies it. Its rows have the
// pitch that the texture unit assumes, and its slices follow one another without a gap.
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

  TexelFormat format() const { return {descriptor_.Format, descriptor_.NumChannels}; }
  size_t elementBytes() const { return format().bytes(); }
  size_t rowBytes() const { return descriptor_.Width * elementBytes(); }
  size_t rowPitch() const { return rowPitch_; }
  size_t rows() const { return std::max<size_t>(descriptor_.Height, 1); }
  size_t slices() const { return std::max<size_t>(descriptor_.Depth, 1); }

  Image image() const;

 private:
  explicit Array(const HIP_ARRAY3D_DESCRIPTOR& descriptor) : descriptor_(descriptor) {}

  const HIP_ARRAY3D_DESCRIPTOR descriptor_;
  size_t rowPitch_ = 0;
  Allocation* storage_ = nullptr;
  hipArray_t handle_ = nullptr;
};

}  // namespace hipshot::memory
