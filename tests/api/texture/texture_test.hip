// Textures and surfaces. The emulator does not sample, so kernels load texels through the image
// descriptor that a texture shares with a surface.

#include <catch2/generators/catch_generators.hpp>
#include <numeric>

#include "support.hpp"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

texture<unsigned, 2> boundTexture;

namespace test {
namespace {

using Words = std::vector<unsigned>;
using Array = Owned<hipArray_t, hipFreeArray>;
using Texture = Owned<hipTextureObject_t, hipDestroyTextureObject>;
using Surface = Owned<hipSurfaceObject_t, hipDestroySurfaceObject>;

constexpr hipChannelFormatDesc kWord = {32, 0, 0, 0, hipChannelFormatKindUnsigned};
constexpr int kWidth = 5;
constexpr int kHeight = 4;
constexpr size_t kRowBytes = kWidth * sizeof(unsigned);

__device__ void loadTexel(unsigned* out, hipTextureObject_t texture) {
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  surf2Dread(&out[y * kWidth + x], reinterpret_cast<hipSurfaceObject_t>(texture), x * 4, y);
}

__global__ void loadObject(unsigned* out, hipTextureObject_t texture) { loadTexel(out, texture); }
__global__ void loadBound(unsigned* out) { loadTexel(out, boundTexture.textureObject); }

__global__ void storeNumbers(hipSurfaceObject_t surface) {
  const int x = static_cast<int>(threadIdx.x);
  const int y = static_cast<int>(threadIdx.y);
  const int z = static_cast<int>(threadIdx.z);
  surf3Dwrite(static_cast<unsigned>((z * kHeight + y) * kWidth + x), surface, x * 4, y, z);
}

void requireImages() {
  int hasImages = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&hasImages, hipDeviceAttributeImageSupport, 0));
  if (hasImages == 0) SKIP("the GPU has no images");
}

Words counting(unsigned first = 0, int slices = 1) {
  Words words(size_t{kWidth} * kHeight * slices);
  std::iota(words.begin(), words.end(), first);
  return words;
}

Array arrayOf(const Words& words) {
  Array array;
  REQUIRE_OK(hipMallocArray(array.out(), &kWord, kWidth, kHeight));
  REQUIRE_OK(hipMemcpy2DToArray(array, 0, 0, words.data(), kRowBytes, kRowBytes, kHeight,
                                hipMemcpyHostToDevice));
  return array;
}

// Of the bound texture, for null.
Words texelsOf(hipTextureObject_t texture) {
  const DeviceArray<unsigned> out(size_t{kWidth} * kHeight);
  if (texture != nullptr) {
    loadObject<<<1, dim3(kWidth, kHeight)>>>(out.data(), texture);
  } else {
    loadBound<<<1, dim3(kWidth, kHeight)>>>(out.data());
  }
  return out.read();
}

TEST_CASE("a copy finds what a kernel stored through a surface") {
  requireImages();
  Array array;
  REQUIRE_OK(hipMalloc3DArray(array.out(), &kWord, {kWidth, kHeight, 3}, hipArraySurfaceLoadStore));
  const hipResourceDesc resource = {hipResourceTypeArray, {.array = {array}}};
  Surface surface;
  REQUIRE_OK(hipCreateSurfaceObject(surface.out(), &resource));
  storeNumbers<<<1, dim3(kWidth, kHeight, 3)>>>(surface);
  Words held = counting(100, 3);
  const hipMemcpy3DParms copy = {.srcArray = array,
                                 .dstPtr = {held.data(), kRowBytes, kWidth, kHeight},
                                 .extent = {kWidth, kHeight, 3},
                                 .kind = hipMemcpyDeviceToHost};
  REQUIRE_OK(hipMemcpy3D(&copy));
  CHECK(held == counting(0, 3));
}

TEST_CASE("a texture shows an array, and is described in either form") {
  requireImages();
  const Array array = arrayOf(counting(7));
  const HIP_RESOURCE_DESC resource = {HIP_RESOURCE_TYPE_ARRAY, {.array = {array}}};
  const HIP_TEXTURE_DESC sampling = {.addressMode = {HIP_TR_ADDRESS_MODE_BORDER},
                                     .flags = HIP_TRSF_READ_AS_INTEGER};
  Texture texture;
  REQUIRE_OK(hipTexObjectCreate(texture.out(), &resource, &sampling, nullptr));
  CHECK(texelsOf(texture) == counting(7));

  hipTextureDesc runtimeForm{};
  REQUIRE_OK(hipGetTextureObjectTextureDesc(&runtimeForm, texture));
  CHECK(runtimeForm.addressMode[0] == hipAddressModeBorder);
  CHECK(runtimeForm.readMode == hipReadModeElementType);
  HIP_RESOURCE_DESC driverForm{};
  REQUIRE_OK(hipTexObjectGetResourceDesc(&driverForm, texture));
  CHECK(driverForm.res.array.hArray == array.get());
}

TEST_CASE("a texture shows pitched memory, if it is aligned and lies within an allocation") {
  requireImages();
  const DeviceArray<unsigned> memory(size_t{128} * kHeight);
  REQUIRE_OK(hipMemcpy2D(memory.data(), 512, counting(3).data(), kRowBytes, kRowBytes, kHeight,
                         hipMemcpyHostToDevice));
  hipResourceDesc resource = {hipResourceTypePitch2D,
                              {.pitch2D = {memory.data(), kWord, kWidth, kHeight, 512}}};
  const hipTextureDesc sampling{};
  Texture texture;
  REQUIRE_OK(hipCreateTextureObject(texture.out(), &resource, &sampling, nullptr));
  CHECK(texelsOf(texture) == counting(3));

  skipOnStock("does not check a texture's bounds or handle");
  SECTION("an odd pitch") { resource.res.pitch2D.pitchInBytes = 500; }
  SECTION("an odd address") { resource.res.pitch2D.devPtr = memory.data() + 1; }
  SECTION("too many rows") { resource.res.pitch2D.height = kHeight + 1; }
  hipTextureObject_t stale = texture.release();
  REQUIRE_OK(hipDestroyTextureObject(stale));
  CHECK(hipCreateTextureObject(&stale, &resource, &sampling, nullptr) == hipErrorInvalidValue);
  CHECK(hipDestroyTextureObject(stale) == hipErrorInvalidValue);
}

TEST_CASE("each axis has its own address mode") {
  requireImages();
  skipOnStock("gives every axis the first one's mode");
  const Array array = arrayOf(counting());
  const hipResourceDesc resource = {hipResourceTypeArray, {.array = {array}}};
  const hipTextureDesc sampling = {
      .addressMode = {hipAddressModeMirror, hipAddressModeClamp, hipAddressModeWrap},
      .normalizedCoords = 1};
  Texture texture;
  REQUIRE_OK(hipCreateTextureObject(texture.out(), &resource, &sampling, nullptr));
  // In the hardware's numbers, with one octal digit for each axis.
  CHECK((reinterpret_cast<unsigned*>(texture.get())[HIP_SAMPLER_OBJECT_OFFSET_DWORD] & 0777) ==
        021);
}

TEST_CASE("kernels see the latest binding of a reference") {
  requireImages();
  const Array first = arrayOf(counting(1));
  const Array second = arrayOf(counting(50));
  REQUIRE_OK(hipBindTextureToArray(&boundTexture, first, &kWord));
  CHECK(texelsOf(nullptr) == counting(1));
  REQUIRE_OK(hipBindTextureToArray(&boundTexture, second, &kWord));
  CHECK(texelsOf(nullptr) == counting(50));
  hipArray_t bound = nullptr;
  REQUIRE_OK(hipTexRefGetArray(&bound, &boundTexture));
  CHECK(bound == second.get());
  REQUIRE_OK(hipUnbindTexture(&boundTexture));
  CHECK(hipTexRefGetArray(&bound, &boundTexture) == hipErrorInvalidValue);
}

TEST_CASE("a binding starts at the aligned address before the one given") {
  requireImages();
  skipOnStock("measures the offset from the aligned address after it");
  const DeviceArray<unsigned> memory(256);
  size_t offset = 0;
  REQUIRE_OK(hipBindTexture(&offset, &boundTexture, memory.data() + 65, &kWord));
  CHECK(offset == 4);
  hipDeviceptr_t start = nullptr;
  REQUIRE_OK(hipTexRefGetAddress(&start, &boundTexture));
  CHECK(start == memory.data() + 64);
  REQUIRE_OK(hipUnbindTexture(&boundTexture));
}

TEST_CASE("a run of bytes steps over the padding of an array's rows") {
  requireImages();
  skipOnStock("takes a run for a single row");
  const size_t start = GENERATE(0, 3);
  const size_t count = GENERATE(2, 10, 14);
  Words expected = counting();
  const Array array = arrayOf(expected);
  const Words run = counting(100);
  REQUIRE_OK(hipMemcpyToArray(array, start * 4, 0, run.data(), count * 4, hipMemcpyHostToDevice));
  std::copy_n(run.begin(), count, expected.data() + start);
  Words held(expected.size());
  REQUIRE_OK(hipMemcpy2DFromArray(held.data(), kRowBytes, array, 0, 0, kRowBytes, kHeight,
                                  hipMemcpyDeviceToHost));
  CHECK(held == expected);
  held.assign(count, 0);
  REQUIRE_OK(
      hipMemcpyFromArray(held.data(), array, start * 4, 0, count * 4, hipMemcpyDeviceToHost));
  CHECK(held == Words(run.data(), run.data() + count));
}

TEST_CASE("a reference's border is zero") {
  skipOnStock("leaves the colour unset");
  float colour[] = {0, 1, 0, 0};
  CHECK(hipTexRefSetBorderColor(&boundTexture, colour) == hipErrorNotSupported);
  REQUIRE_OK(hipTexRefGetBorderColor(colour, &boundTexture));
  CHECK(colour[1] == 0);
  CHECK(hipTexRefSetBorderColor(&boundTexture, colour) == hipSuccess);
}

TEST_CASE("mipmapped arrays are refused, and null arguments before that") {
  requireImages();
  const hipChannelFormatDesc format = hipCreateChannelDesc<float>();
  const hipExtent extent = {16, 16, 0};
  hipMipmappedArray_t array = nullptr;
  CHECK(hipMallocMipmappedArray(nullptr, &format, extent, 2, 0) == hipErrorInvalidValue);
  CHECK(hipMallocMipmappedArray(&array, nullptr, extent, 2, 0) == hipErrorInvalidValue);
  CHECK(hipMallocMipmappedArray(&array, &format, extent, 2, 0) == hipErrorNotSupported);
  CHECK(hipFreeMipmappedArray(nullptr) == hipErrorInvalidValue);
}

}  // namespace
}  // namespace test
