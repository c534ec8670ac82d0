// The descriptors through which a GPU's texture unit sees memory, from ROCr's image extension. They
// refer to nothing but the memory, so they are plain values.

#pragma once

#include <array>

#include "base/hip.hpp"
#include "device/device.hpp"

namespace hipshot::memory {

struct TexelFormat {
  hipArray_Format channel{};
  unsigned channels = 0;

  // Zero for a value that is no format.
  size_t channelBytes() const;
  size_t bytes() const { return channelBytes() * channels; }
  // Throws unless HIP has such elements.
  void validate() const;
};

// Texels in rows of ordinary memory. Slices and layers follow one another without a gap.
struct Image {
  enum class Shape : uint8_t { Buffer, Plain, Layered };

  const void* address = nullptr;  // for GPUs
  TexelFormat format;
  hipExtent extent{};  // in texels, with zero for an unused axis; layers count as depth
  size_t rowPitch = 0;
  Shape shape = Shape::Plain;
  bool isNormalized = false;  // integers of 8 and 16 bits are read as fractions
  bool isSrgb = false;
};

using ImageWords = std::array<uint32_t, HIP_IMAGE_OBJECT_SIZE_DWORD>;
using SamplerWords = std::array<uint32_t, HIP_SAMPLER_OBJECT_SIZE_DWORD>;

// The pitch that the GPU assumes in an image of several slices, whose descriptor may have no field
// for one.
size_t naturalPitch(const device::Device& device, size_t rowBytes);

ImageWords describeImage(const device::Device& device, const Image& image);
SamplerWords describeSampler(const device::Device& device, const hipTextureDesc& sampling);

}  // namespace hipshot::memory
