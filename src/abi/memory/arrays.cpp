// Creating, describing and destroying arrays.

#include "abi/memory/allocation.hpp"
#include "abi/memory/submission.hpp"
#include "abi/memory/texel_formats.hpp"
#include "memory/array.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Array;

namespace {

constexpr std::pair<hipArray_Format, hipChannelFormatKind> kFormats[] = {
    {HIP_AD_FORMAT_UNSIGNED_INT8, hipChannelFormatKindUnsigned},
    {HIP_AD_FORMAT_UNSIGNED_INT16, hipChannelFormatKindUnsigned},
    {HIP_AD_FORMAT_UNSIGNED_INT32, hipChannelFormatKindUnsigned},
    {HIP_AD_FORMAT_SIGNED_INT8, hipChannelFormatKindSigned},
    {HIP_AD_FORMAT_SIGNED_INT16, hipChannelFormatKindSigned},
    {HIP_AD_FORMAT_SIGNED_INT32, hipChannelFormatKindSigned},
    {HIP_AD_FORMAT_HALF, hipChannelFormatKindFloat},
    {HIP_AD_FORMAT_FLOAT, hipChannelFormatKindFloat},
};

HIP_ARRAY3D_DESCRIPTOR descriptorOf(const hipChannelFormatDesc& channels, const hipExtent& extent,
                                    unsigned flags) {
  const memory::TexelFormat format = formatOf(channels);
  return {extent.width, extent.height, extent.depth, format.channel, format.channels, flags};
}

void create(hipArray_t* handle, const HIP_ARRAY3D_DESCRIPTOR& descriptor) {
  hipArray_t& result = deref(handle);
  result = Array::create(currentDevice(), descriptor);
}

const HIP_ARRAY3D_DESCRIPTOR& descriptorOf(hipArray_const_t handle) {
  const Array* array = Array::find(handle);
  require(array != nullptr, hipErrorInvalidHandle, "no array has that handle");
  return array->descriptor();
}

}  // namespace

hipChannelFormatDesc abi::channelsOf(memory::TexelFormat format) {
  format.validate();
  const int bits = 8 * static_cast<int>(format.channelBytes());
  const unsigned count = format.channels;
  const auto* entry =
      std::ranges::find(kFormats, format.channel, [](auto pair) { return pair.first; });
  return {bits, count > 1 ? bits : 0, count > 2 ? bits : 0, count > 3 ? bits : 0, entry->second};
}

memory::TexelFormat abi::formatOf(const hipChannelFormatDesc& channels) {
  const auto fields = [](const auto& of) { return std::tuple(of.x, of.y, of.z, of.w, of.f); };
  for (const auto& [channel, kind] : kFormats) {
    for (const unsigned count : {1, 2, 4}) {
      if (fields(channelsOf({channel, count})) == fields(channels)) return {channel, count};
    }
  }
  fail(hipErrorInvalidValue, "an element has 1, 2 or 4 equal channels of 8, 16 or 32 bits");
}

hipChannelFormatDesc hipCreateChannelDesc(int x, int y, int z, int w, hipChannelFormatKind f) {
  return {x, y, z, w, f};
}

hipError_t hipMallocArray(hipArray_t* array, const hipChannelFormatDesc* desc, size_t width,
                          size_t height, unsigned flags) {
  return manageMemory([&] { create(array, descriptorOf(deref(desc), {width, height, 0}, flags)); });
}

hipError_t hipMalloc3DArray(hipArray_t* array, const hipChannelFormatDesc* desc, hipExtent extent,
                            unsigned flags) {
  return manageMemory([&] { create(array, descriptorOf(deref(desc), extent, flags)); });
}

hipError_t hipArrayCreate(hipArray_t* array, const HIP_ARRAY_DESCRIPTOR* descriptor) {
  return manageMemory([&] {
    const HIP_ARRAY_DESCRIPTOR& flat = deref(descriptor);
    create(array, {flat.Width, flat.Height, 0, flat.Format, flat.NumChannels, hipArrayDefault});
  });
}

hipError_t hipArray3DCreate(hipArray_t* array, const HIP_ARRAY3D_DESCRIPTOR* descriptor) {
  return manageMemory([&] { create(array, deref(descriptor)); });
}

hipError_t hipArrayDestroy(hipArray_t array) {
  return manageMemory([&] {
    require(array != nullptr, "the array's handle is null");
    Array* found = Array::find(array);
    require(found != nullptr, hipErrorContextIsDestroyed, "no array has that handle");
    waitForUsers(found->storage());
    found->destroy();
  });
}

hipError_t hipFreeArray(hipArray_t array) { return hipArrayDestroy(array); }

hipError_t hipArrayGetInfo(hipChannelFormatDesc* desc, hipExtent* extent, unsigned* flags,
                           hipArray_t array) {
  return call([&] {
    const HIP_ARRAY3D_DESCRIPTOR& shape = descriptorOf(array);
    if (desc != nullptr) *desc = channelsOf({shape.Format, shape.NumChannels});
    if (extent != nullptr) *extent = {shape.Width, shape.Height, shape.Depth};
    if (flags != nullptr) *flags = shape.Flags;
  });
}

hipError_t hipGetChannelDesc(hipChannelFormatDesc* desc, hipArray_const_t array) {
  return call([&] {
    const HIP_ARRAY3D_DESCRIPTOR& shape = descriptorOf(array);
    deref(desc) = channelsOf({shape.Format, shape.NumChannels});
  });
}

hipError_t hipArrayGetDescriptor(HIP_ARRAY_DESCRIPTOR* descriptor, hipArray_t array) {
  return call([&] {
    const HIP_ARRAY3D_DESCRIPTOR& shape = descriptorOf(array);
    deref(descriptor) = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
  });
}

hipError_t hipArray3DGetDescriptor(HIP_ARRAY3D_DESCRIPTOR* descriptor, hipArray_t array) {
  return call([&] { deref(descriptor) = descriptorOf(array); });
}
