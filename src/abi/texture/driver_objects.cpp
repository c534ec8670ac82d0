// Texture objects in the driver's terms. Its enumerations have the values of the runtime's.

#include <algorithm>

#include "abi/memory/texel_formats.hpp"
#include "abi/texture/objects.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

template <class To, class From>
void assign(To& to, From from) {
  to = static_cast<To>(from);
}

// The fields that both forms have under one name.
void copySampling(auto& to, const auto& from) {
  for (const int axis : {0, 1, 2}) assign(to.addressMode[axis], from.addressMode[axis]);
  assign(to.filterMode, from.filterMode);
  assign(to.mipmapFilterMode, from.mipmapFilterMode);
  to.maxAnisotropy = from.maxAnisotropy;
  to.mipmapLevelBias = from.mipmapLevelBias;
  to.minMipmapLevelClamp = from.minMipmapLevelClamp;
  to.maxMipmapLevelClamp = from.maxMipmapLevelClamp;
  std::ranges::copy(from.borderColor, to.borderColor);
}

template <class To>
To viewAs(const auto& from) {
  return {static_cast<decltype(To::format)>(from.format),
          from.width,
          from.height,
          from.depth,
          from.firstMipmapLevel,
          from.lastMipmapLevel,
          from.firstLayer,
          from.lastLayer};
}

hipResourceDesc runtimeFormOf(const HIP_RESOURCE_DESC& from) {
  hipResourceDesc to = {static_cast<hipResourceType>(from.resType)};
  if (from.resType == HIP_RESOURCE_TYPE_LINEAR) {
    auto [pointer, channel, channels, bytes] = from.res.linear;
    to.res.linear = {pointer, channelsOf({channel, channels}), bytes};
  } else if (from.resType == HIP_RESOURCE_TYPE_PITCH2D) {
    auto [pointer, channel, channels, width, height, pitch] = from.res.pitch2D;
    to.res.pitch2D = {pointer, channelsOf({channel, channels}), width, height, pitch};
  } else {
    to.res.array.array = from.res.array.hArray;
  }
  return to;
}

HIP_RESOURCE_DESC driverFormOf(const hipResourceDesc& from) {
  HIP_RESOURCE_DESC to = {static_cast<HIPresourcetype>(from.resType)};
  if (from.resType == hipResourceTypeLinear) {
    const auto& [pointer, channels, bytes] = from.res.linear;
    const memory::TexelFormat format = formatOf(channels);
    to.res.linear = {pointer, format.channel, format.channels, bytes};
  } else if (from.resType == hipResourceTypePitch2D) {
    const auto& [pointer, channels, width, height, pitch] = from.res.pitch2D;
    const memory::TexelFormat format = formatOf(channels);
    to.res.pitch2D = {pointer, format.channel, format.channels, width, height, pitch};
  } else {
    to.res.array.hArray = from.res.array.array;
  }
  return to;
}

}  // namespace

hipError_t hipTexObjectCreate(hipTextureObject_t* texture, const HIP_RESOURCE_DESC* resource,
                              const HIP_TEXTURE_DESC* sampling,
                              const HIP_RESOURCE_VIEW_DESC* view) {
  return call([&] {
    hipTextureObject_t& result = deref(texture);
    TextureDescription wanted = {runtimeFormOf(deref(resource))};
    copySampling(wanted.sampling, deref(sampling));
    TextureDescription::applyFlags(wanted.sampling, sampling->flags);
    if (view != nullptr) wanted.view = viewAs<hipResourceViewDesc>(*view);
    result = createTexture(currentDevice(), wanted.resource, wanted.sampling,
                           view != nullptr ? &wanted.view : nullptr);
  });
}

hipError_t hipTexObjectDestroy(hipTextureObject_t texture) {
  return hipDestroyTextureObject(texture);
}

hipError_t hipTexObjectGetResourceDesc(HIP_RESOURCE_DESC* resource, hipTextureObject_t texture) {
  return call([&] { deref(resource) = driverFormOf(descriptionOf(texture).resource); });
}

hipError_t hipTexObjectGetResourceViewDesc(HIP_RESOURCE_VIEW_DESC* view,
                                           hipTextureObject_t texture) {
  return call([&] { deref(view) = viewAs<HIP_RESOURCE_VIEW_DESC>(descriptionOf(texture).view); });
}

hipError_t hipTexObjectGetTextureDesc(HIP_TEXTURE_DESC* sampling, hipTextureObject_t texture) {
  return call([&] {
    const hipTextureDesc given = descriptionOf(texture).sampling;
    copySampling(deref(sampling) = {.flags = TextureDescription::flagsOf(given)}, given);
  });
}
