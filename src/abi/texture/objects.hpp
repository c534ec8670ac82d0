// Texture and surface objects. Kernels read the descriptors at the address that is the handle.
//
// Threading: any thread may call it.

#pragma once

#include "abi/call.hpp"
#include "memory/image.hpp"

namespace hipshot::abi {

// A texture as the program described it.
struct TextureDescription {
  hipResourceDesc resource{};
  hipTextureDesc sampling{};
  hipResourceViewDesc view{};  // all zeros stands for none

  // The driver's HIP_TRSF flags.
  static unsigned flagsOf(const hipTextureDesc& sampling);
  static void applyFlags(hipTextureDesc& sampling, unsigned flags);
};

// Of the address of linear memory, and of its pitch.
inline constexpr size_t kTextureAlignment = 256;

// `format` is valid.
hipResourceViewFormat viewFormatOf(memory::TexelFormat format);

hipTextureObject_t createTexture(device::Device& device, const hipResourceDesc& resource,
                                 const hipTextureDesc& sampling, const hipResourceViewDesc* view);
TextureDescription descriptionOf(hipTextureObject_t texture);
// It first waits for the GPU. Null is ignored.
void destroyTexture(hipTextureObject_t texture);

}  // namespace hipshot::abi
