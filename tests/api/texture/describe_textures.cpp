// Prints the descriptors of many textures on a gfx9 or gfx11 GPU, so that two runtimes can be
// compared.

#include <hip/hip_runtime_api.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

namespace {

void check(hipError_t result) {
  if (result == hipSuccess) return;
  std::fprintf(stderr, "%s\n", hipGetErrorName(result));
  std::exit(EXIT_FAILURE);
}

// In the fifth word. On gfx11, only images of one slice have a pitch.
unsigned pitchBitsOf(unsigned imageType) {
  constexpr unsigned k2d = 9;
  int major = 0;
  check(hipDeviceGetAttribute(&major, hipDeviceAttributeComputeCapabilityMajor, 0));
  if (major == 9) return 0xffffU << 13;
  return imageType <= k2d ? 0x3fff : 0;
}

void print(const hipResourceDesc& resource, const hipTextureDesc& sampling) {
  hipTextureObject_t texture = nullptr;
  check(hipCreateTextureObject(&texture, &resource, &sampling, nullptr));
  unsigned words[HIP_TEXTURE_OBJECT_SIZE_DWORD];
  std::memcpy(words, static_cast<void*>(texture), sizeof words);
  check(hipDestroyTextureObject(texture));

  // Addresses vary from run to run, and buffers have no use for a sampler. Stock tiles its arrays,
  // which also widens their rows.
  const bool isBuffer = resource.resType == hipResourceTypeLinear;
  words[0] = 0;
  words[1] &= isBuffer ? ~0xffffU : ~0xffU;
  if (resource.resType == hipResourceTypeArray) {
    words[3] &= ~(0x1fU << 20);
    words[4] &= ~pitchBitsOf(words[3] >> 28);
  }
  const int count = isBuffer ? HIP_IMAGE_OBJECT_SIZE_DWORD : HIP_TEXTURE_OBJECT_SIZE_DWORD;
  for (int i = 0; i < count; ++i) std::printf("%08x%c", words[i], i + 1 < count ? ' ' : '\n');
}

void printArray(const hipChannelFormatDesc& channels, const hipExtent& extent, unsigned flags,
                const hipTextureDesc& sampling) {
  hipResourceDesc resource = {hipResourceTypeArray};
  check(hipMalloc3DArray(&resource.res.array.array, &channels, extent, flags));
  print(resource, sampling);
  check(hipFreeArray(resource.res.array.array));
}

}  // namespace

int main() {
  void* memory = nullptr;
  check(hipMalloc(&memory, 1 << 16));
  constexpr hipChannelFormatDesc kBytes = {8, 8, 8, 8, hipChannelFormatKindUnsigned};
  for (const hipChannelFormatDesc& channels : {kBytes,
                                               {8, 0, 0, 0, hipChannelFormatKindSigned},
                                               {16, 16, 0, 0, hipChannelFormatKindSigned},
                                               {16, 0, 0, 0, hipChannelFormatKindUnsigned},
                                               {16, 16, 16, 16, hipChannelFormatKindFloat},
                                               {32, 0, 0, 0, hipChannelFormatKindSigned},
                                               {32, 32, 0, 0, hipChannelFormatKindUnsigned},
                                               {32, 32, 32, 32, hipChannelFormatKindFloat}}) {
    for (const hipTextureReadMode mode : {hipReadModeElementType, hipReadModeNormalizedFloat}) {
      const hipTextureDesc sampling = {.readMode = mode};
      print({hipResourceTypeLinear, {.linear = {memory, channels, 4000}}}, sampling);
      print({hipResourceTypePitch2D, {.pitch2D = {memory, channels, 21, 9, 768}}}, sampling);
      for (const hipExtent& extent : {hipExtent{70, 0, 0}, {70, 5, 0}, {70, 5, 3}}) {
        printArray(channels, extent, hipArrayDefault, sampling);
      }
      printArray(channels, {70, 0, 3}, hipArrayLayered, sampling);
      printArray(channels, {70, 5, 3}, hipArrayLayered, sampling);
    }
  }
  printArray(kBytes, {8, 8, 0}, 0, {.readMode = hipReadModeNormalizedFloat, .sRGB = 1});
  for (const hipTextureAddressMode mode :
       {hipAddressModeWrap, hipAddressModeClamp, hipAddressModeMirror, hipAddressModeBorder}) {
    for (const hipTextureFilterMode filter : {hipFilterModePoint, hipFilterModeLinear}) {
      for (const int normalized : {0, 1}) {
        printArray(kBytes, {8, 8, 0}, 0,
                   {{mode, mode, mode}, filter, hipReadModeElementType, 0, {}, normalized});
      }
    }
  }
}
