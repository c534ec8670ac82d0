#include "abi/texture/objects.hpp"

#include <mutex>
#include <unordered_map>

#include "abi/memory/submission.hpp"
#include "abi/memory/texel_formats.hpp"
#include "base/utility.hpp"
#include "device/properties.hpp"
#include "device/raw_memory.hpp"
#include "memory/array.hpp"
#include "memory/sizes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Image;

namespace {

// What HIP's device code expects behind a handle. A surface has no use for the sampler.
struct Descriptors {
  memory::ImageWords image;
  memory::SamplerWords sampler;
};

template <class Handle>
class Objects {
 public:
  Handle create(device::Device& device, const Descriptors& descriptors,
                const TextureDescription& description) {
    device::RawMemory storage =
        device::allocateRaw(device.hostPools.fineGrained, sizeof descriptors, device::allAgents());
    auto* handle = reinterpret_cast<Handle>(new (storage.get()) Descriptors(descriptors));
    const std::scoped_lock lock(mutex_);
    objects_.emplace(handle, Object{&device, std::move(storage), description});
    return handle;
  }

  TextureDescription describe(Handle handle) {
    const std::scoped_lock lock(mutex_);
    return find(handle)->second.description;
  }

  void destroy(Handle handle) {
    if (handle == nullptr) return;
    std::unique_lock lock(mutex_);
    const auto entry = objects_.extract(find(handle));
    lock.unlock();
    channel::Channel::synchronizeAll(*entry.mapped().device);
  }

 private:
  struct Object {
    device::Device* device;
    device::RawMemory storage;
    TextureDescription description;
  };

  auto find(Handle handle) {
    const auto found = objects_.find(handle);
    require(found != objects_.end(), "no texture or surface has that handle");
    return found;
  }

  std::mutex mutex_;
  std::unordered_map<Handle, Object> objects_;
};

auto& textures() { return immortal<Objects<hipTextureObject_t>>(); }
auto& surfaces() { return immortal<Objects<hipSurfaceObject_t>>(); }

void requireImages(device::Device& device) {
  require(device::propertiesOf(device).hasImages, hipErrorNotSupported,
          "the GPU has no texture unit");
}

const memory::Array& arrayOf(const hipResourceDesc& resource) {
  require(resource.resType == hipResourceTypeArray, "the resource is not an array");
  const memory::Array* array = memory::Array::find(resource.res.array.array);
  require(array != nullptr, "no array has that handle");
  return *array;
}

const void* addressForGpus(const void* pointer, size_t bytes) {
  const memory::Allocation* allocation = memory::find(pointer);
  require(allocation != nullptr && bytes <= allocation->bytes - allocation->offsetOf(pointer),
          "the texture does not lie within an allocation");
  require(reinterpret_cast<uintptr_t>(pointer) % kTextureAlignment == 0,
          "the texture's address is not a multiple of textureAlignment");
  return allocation->address + allocation->offsetOf(pointer);
}

Image imageOf(const hipResourceDesc& resource) {
  require(resource.resType != hipResourceTypeMipmappedArray, hipErrorNotSupported,
          "mipmaps are not supported");
  if (resource.resType == hipResourceTypeLinear) {
    const auto& [pointer, channels, bytes] = resource.res.linear;
    const memory::TexelFormat format = formatOf(channels);
    require(bytes >= format.bytes(), "the texture is empty");
    return {addressForGpus(pointer, bytes),
            format,
            {bytes / format.bytes()},
            roundUp(bytes, kTextureAlignment),
            Image::Shape::Buffer};
  }
  if (resource.resType == hipResourceTypePitch2D) {
    const auto& [pointer, channels, width, height, pitch] = resource.res.pitch2D;
    const memory::TexelFormat format = formatOf(channels);
    const size_t rowBytes = memory::product(width, format.bytes());
    require(width != 0 && height != 0, "the texture is empty");
    require(pitch >= rowBytes && pitch % kTextureAlignment == 0,
            "the pitch is less than the width, or not a multiple of texturePitchAlignment");
    const size_t bytes = memory::sum(memory::product(pitch, height - 1), rowBytes);
    return {addressForGpus(pointer, bytes), format, {width, height}, pitch};
  }
  return arrayOf(resource).image();
}

// hipResourceViewFormat takes each of these with 1, 2 and 4 channels.
constexpr hipArray_Format kViewChannels[] = {
    HIP_AD_FORMAT_UNSIGNED_INT8, HIP_AD_FORMAT_SIGNED_INT8,    HIP_AD_FORMAT_UNSIGNED_INT16,
    HIP_AD_FORMAT_SIGNED_INT16,  HIP_AD_FORMAT_UNSIGNED_INT32, HIP_AD_FORMAT_SIGNED_INT32,
    HIP_AD_FORMAT_HALF,          HIP_AD_FORMAT_FLOAT};

void applyView(Image& image, const hipResourceViewDesc& view) {
  require(view.firstLayer == 0, hipErrorNotSupported, "a view starts at the first layer");
  if (view.format == hipResViewFormatNone) return;
  const unsigned index = view.format - hipResViewFormatUnsignedChar1;
  require(index / 3 < std::size(kViewChannels), hipErrorNotSupported,
          "the view's format is compressed or unknown");
  const memory::TexelFormat format = {kViewChannels[index / 3], 1U << index % 3};
  require(format.bytes() == image.format.bytes(), "the view's elements are not the array's size");
  image.format = format;
}

void requireSupported(const device::Device& device, const Image& image,
                      const hipTextureDesc& sampling) {
  require(sampling.maxAnisotropy == 0 && sampling.mipmapLevelBias == 0, hipErrorNotSupported,
          "anisotropy and mipmap bias are not supported");
  const bool hasBorder = std::ranges::count(sampling.addressMode, hipAddressModeBorder) != 0;
  require(!hasBorder || std::ranges::count(sampling.borderColor, 0.0F) == 4, hipErrorNotSupported,
          "borders are always zero");
  require(image.extent.depth == 0 || sampling.filterMode != hipFilterModeLinear ||
              device.isa.name.find("gfx90a") == std::string::npos,
          hipErrorNotSupported, "this GPU cannot filter an image of several slices");
}

}  // namespace

unsigned TextureDescription::flagsOf(const hipTextureDesc& sampling) {
  return (sampling.readMode == hipReadModeElementType ? HIP_TRSF_READ_AS_INTEGER : 0) |
         (sampling.normalizedCoords != 0 ? HIP_TRSF_NORMALIZED_COORDINATES : 0) |
         (sampling.sRGB != 0 ? HIP_TRSF_SRGB : 0);
}

void TextureDescription::applyFlags(hipTextureDesc& sampling, unsigned flags) {
  sampling.readMode =
      (flags & HIP_TRSF_READ_AS_INTEGER) != 0 ? hipReadModeElementType : hipReadModeNormalizedFloat;
  sampling.normalizedCoords = (flags & HIP_TRSF_NORMALIZED_COORDINATES) != 0;
  sampling.sRGB = (flags & HIP_TRSF_SRGB) != 0;
}

hipResourceViewFormat abi::viewFormatOf(memory::TexelFormat format) {
  const auto channel = std::ranges::find(kViewChannels, format.channel) - kViewChannels;
  return static_cast<hipResourceViewFormat>(hipResViewFormatUnsignedChar1 + 3 * channel +
                                            format.channels / 2);
}

hipTextureObject_t abi::createTexture(device::Device& device, const hipResourceDesc& resource,
                                      const hipTextureDesc& sampling,
                                      const hipResourceViewDesc* view) {
  requireImages(device);
  Image image = imageOf(resource);
  if (view != nullptr) {
    require(resource.resType == hipResourceTypeArray, "only an array has views");
    applyView(image, *view);
  }
  image.isNormalized = sampling.readMode == hipReadModeNormalizedFloat;
  image.isSrgb = sampling.sRGB != 0;
  requireSupported(device, image, sampling);
  return textures().create(
      device, {memory::describeImage(device, image), memory::describeSampler(device, sampling)},
      {resource, sampling, view != nullptr ? *view : hipResourceViewDesc{}});
}

TextureDescription abi::descriptionOf(hipTextureObject_t texture) {
  return textures().describe(texture);
}

void abi::destroyTexture(hipTextureObject_t texture) { textures().destroy(texture); }

hipError_t hipCreateTextureObject(hipTextureObject_t* texture, const hipResourceDesc* resource,
                                  const hipTextureDesc* sampling, const hipResourceViewDesc* view) {
  return call([&] {
    hipTextureObject_t& result = deref(texture);
    result = createTexture(currentDevice(), deref(resource), deref(sampling), view);
  });
}

hipError_t hipDestroyTextureObject(hipTextureObject_t texture) {
  return call([&] { destroyTexture(texture); });
}

hipError_t hipGetTextureObjectResourceDesc(hipResourceDesc* resource, hipTextureObject_t texture) {
  return call([&] { deref(resource) = descriptionOf(texture).resource; });
}

hipError_t hipGetTextureObjectResourceViewDesc(hipResourceViewDesc* view,
                                               hipTextureObject_t texture) {
  return call([&] { deref(view) = descriptionOf(texture).view; });
}

hipError_t hipGetTextureObjectTextureDesc(hipTextureDesc* sampling, hipTextureObject_t texture) {
  return call([&] { deref(sampling) = descriptionOf(texture).sampling; });
}

hipError_t hipCreateSurfaceObject(hipSurfaceObject_t* surface, const hipResourceDesc* resource) {
  return call([&] {
    hipSurfaceObject_t& result = deref(surface);
    device::Device& device = currentDevice();
    requireImages(device);
    const memory::Array& array = arrayOf(deref(resource));
    const unsigned flags = array.descriptor().Flags;
    require(flags == hipArrayDefault || (flags & hipArraySurfaceLoadStore) != 0,
            "the array lacks hipArraySurfaceLoadStore");
    result = surfaces().create(device, {memory::describeImage(device, array.image())}, {*resource});
  });
}

hipError_t hipDestroySurfaceObject(hipSurfaceObject_t surface) {
  return call([&] { surfaces().destroy(surface); });
}
