#include "memory/image.hpp"

#include <hsa/hsa_ext_image.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/hsa.hpp"
#include "memory/sizes.hpp"

namespace hipshot::memory {
namespace {

constexpr hsa_ext_image_data_layout_t kRows = HSA_EXT_IMAGE_DATA_LAYOUT_LINEAR;
constexpr hsa_access_permission_t kReading = HSA_ACCESS_PERMISSION_RO;  // no part of a descriptor

struct Channel {
  hipArray_Format format;
  size_t bytes;
  hsa_ext_image_channel_type_t plain;
  hsa_ext_image_channel_type_t normalized;
};

#define CHANNEL(format, bytes, plain, normalized)                      \
  Channel {                                                            \
    HIP_AD_FORMAT_##format, bytes, HSA_EXT_IMAGE_CHANNEL_TYPE_##plain, \
        HSA_EXT_IMAGE_CHANNEL_TYPE_##normalized                        \
  }
constexpr Channel kChannels[] = {
    CHANNEL(UNSIGNED_INT8, 1, UNSIGNED_INT8, UNORM_INT8),
    CHANNEL(SIGNED_INT8, 1, SIGNED_INT8, SNORM_INT8),
    CHANNEL(UNSIGNED_INT16, 2, UNSIGNED_INT16, UNORM_INT16),
    CHANNEL(SIGNED_INT16, 2, SIGNED_INT16, SNORM_INT16),
    CHANNEL(UNSIGNED_INT32, 4, UNSIGNED_INT32, UNSIGNED_INT32),
    CHANNEL(SIGNED_INT32, 4, SIGNED_INT32, SIGNED_INT32),
    CHANNEL(HALF, 2, HALF_FLOAT, HALF_FLOAT),
    CHANNEL(FLOAT, 4, FLOAT, FLOAT),
};
#undef CHANNEL

const Channel* findChannel(hipArray_Format format) {
  const Channel* found = std::ranges::find(kChannels, format, &Channel::format);
  return found != std::end(kChannels) ? found : nullptr;
}

hsa_ext_image_format_t formatOf(const Image& image) {
  const Channel& channel = *findChannel(image.format.channel);
  const auto type = image.isNormalized ? channel.normalized : channel.plain;
  if (image.format.channels == 1) return {type, HSA_EXT_IMAGE_CHANNEL_ORDER_R};
  if (image.format.channels == 2) return {type, HSA_EXT_IMAGE_CHANNEL_ORDER_RG};
  return {type,
          image.isSrgb ? HSA_EXT_IMAGE_CHANNEL_ORDER_SRGBA : HSA_EXT_IMAGE_CHANNEL_ORDER_RGBA};
}

hsa_ext_image_descriptor_t rocrFormOf(const Image& image) {
  const auto [width, height, depth] = image.extent;
  const hsa_ext_image_format_t format = formatOf(image);
  if (image.shape == Image::Shape::Layered) {
    const auto geometry = height != 0 ? HSA_EXT_IMAGE_GEOMETRY_2DA : HSA_EXT_IMAGE_GEOMETRY_1DA;
    return {geometry, width, height, 0, depth, format};
  }
  hsa_ext_image_geometry_t geometry = HSA_EXT_IMAGE_GEOMETRY_1D;
  if (image.shape == Image::Shape::Buffer) geometry = HSA_EXT_IMAGE_GEOMETRY_1DB;
  if (height != 0) geometry = depth != 0 ? HSA_EXT_IMAGE_GEOMETRY_3D : HSA_EXT_IMAGE_GEOMETRY_2D;
  return {geometry, width, height, depth, 0, format};
}

// ROCr's handle to an image or a sampler is the address of its descriptor.
template <class Words>
Words wordsAt(uint64_t handle) {
  return *reinterpret_cast<const Words*>(handle);
}

hsa_ext_sampler_addressing_mode_t addressingOf(hipTextureAddressMode mode, bool isNormalized) {
  require(static_cast<unsigned>(mode) <= hipAddressModeBorder, "unknown address mode");
  if (mode == hipAddressModeBorder) return HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_BORDER;
  // Only normalized coordinates can repeat.
  if (mode == hipAddressModeClamp || !isNormalized) {
    return HSA_EXT_SAMPLER_ADDRESSING_MODE_CLAMP_TO_EDGE;
  }
  return mode == hipAddressModeWrap ? HSA_EXT_SAMPLER_ADDRESSING_MODE_REPEAT
                                    : HSA_EXT_SAMPLER_ADDRESSING_MODE_MIRRORED_REPEAT;
}

SamplerWords samplerWith(const device::Device& device, const hipTextureDesc& sampling,
                         hipTextureAddressMode onEveryAxis) {
  const bool isNormalized = sampling.normalizedCoords != 0;
  const hsa_ext_sampler_descriptor_t wanted = {
      isNormalized ? HSA_EXT_SAMPLER_COORDINATE_MODE_NORMALIZED
                   : HSA_EXT_SAMPLER_COORDINATE_MODE_UNNORMALIZED,
      sampling.filterMode == hipFilterModeLinear ? HSA_EXT_SAMPLER_FILTER_MODE_LINEAR
                                                 : HSA_EXT_SAMPLER_FILTER_MODE_NEAREST,
      addressingOf(onEveryAxis, isNormalized)};
  hsa_ext_sampler_t sampler{};
  check(hsa_ext_sampler_create(device.agent, &wanted, &sampler), "describe a sampler");
  const auto words = wordsAt<SamplerWords>(sampler.handle);
  hsa_ext_sampler_destroy(device.agent, sampler);
  return words;
}

// On gfx11, ROCr can pick a tiled layout for a volume even when it is asked for rows. Layers lie as
// a volume's slices do, and their descriptor differs only in its type.
ImageWords describeVolumeAsLayers(const device::Device& device, Image volume) {
  constexpr uint32_t kTypeShift = 28;
  constexpr uint32_t kVolumeType = 10;
  volume.shape = Image::Shape::Layered;
  ImageWords words = describeImage(device, volume);
  words[3] = (words[3] & ~(~0U << kTypeShift)) | kVolumeType << kTypeShift;
  return words;
}

}  // namespace

size_t TexelFormat::channelBytes() const {
  const Channel* found = findChannel(channel);
  return found != nullptr ? found->bytes : 0;
}

void TexelFormat::validate() const {
  require(channelBytes() != 0, "unknown format of channel");
  require(channels == 1 || channels == 2 || channels == 4, "elements have 1, 2 or 4 channels");
}

size_t naturalPitch(const device::Device& device, size_t rowBytes) {
  const size_t alignment = device.isa.major >= 12 ? 128 : 256;
  return sum(rowBytes, alignment - 1) / alignment * alignment;
}

ImageWords describeImage(const device::Device& device, const Image& image) {
  const hsa_ext_image_descriptor_t wanted = rocrFormOf(image);
  if (wanted.geometry == HSA_EXT_IMAGE_GEOMETRY_3D && device.isa.major == 11) {
    return describeVolumeAsLayers(device, image);
  }
  hsa_ext_image_data_info_t needs{};
  require(hsa_ext_image_data_get_info_with_layout(device.agent, &wanted, kReading, kRows,
                                                  image.rowPitch, 0, &needs) == HSA_STATUS_SUCCESS,
          "the GPU has no image of that size, pitch and format");
  const auto [width, height, depth] = image.extent;
  require(depth <= 1 || needs.size == image.rowPitch * std::max<size_t>(height, 1) * depth,
          hipErrorNotSupported, "this GPU pads the slices of such an image");

  hsa_ext_image_t handle{};
  check(hsa_ext_image_create_with_layout(device.agent, &wanted, image.address, kReading, kRows,
                                         image.rowPitch, 0, &handle),
        "describe an image");
  const auto words = wordsAt<ImageWords>(handle.handle);
  hsa_ext_image_destroy(device.agent, handle);
  return words;
}

// ROCr gives all axes one mode. On every GPU the first word starts with three bits for each.
SamplerWords describeSampler(const device::Device& device, const hipTextureDesc& sampling) {
  require(static_cast<unsigned>(sampling.filterMode) <= hipFilterModeLinear, "unknown filter");
  SamplerWords words = samplerWith(device, sampling, sampling.addressMode[0]);
  for (const int axis : {1, 2}) {
    if (sampling.addressMode[axis] == sampling.addressMode[0]) continue;
    const uint32_t field = 7U << (3 * axis);
    const SamplerWords other = samplerWith(device, sampling, sampling.addressMode[axis]);
    words[0] = (words[0] & ~field) | (other[0] & field);
  }
  return words;
}

}  // namespace hipshot::memory
