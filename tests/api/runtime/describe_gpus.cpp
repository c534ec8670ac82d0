// Prints all that the runtime says about the GPUs and about error codes, so that two runtimes can
// be compared line by line.

#include <hip/hip_runtime_api.h>

// It needs the types of the header above.
#include <hip/hip_deprecated.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdio>

namespace {

// As of the newest HIP.
constexpr int kLastAttributeLikeCudas = 99;
constexpr int kLastAttributeOfAmds = 10022;

// Prints the answer to a query for one number, or the query's error.
template <class Number, class Query>
void show(const char* what, int which, Query query) {
  Number value{};
  const hipError_t result = query(&value);
  std::printf("%s %d: %s %lld\n", what, which, hipGetErrorName(result),
              result == hipSuccess ? static_cast<long long>(value) : 0);
}

// Without images, stock reports uninitialised numbers as the limits of textures and surfaces.
bool hasImages(int gpu) {
  int has = 0;
  return hipDeviceGetAttribute(&has, hipDeviceAttributeImageSupport, gpu) == hipSuccess && has != 0;
}

// The bytes of the properties that hold those limits.
constexpr std::array<size_t, 2> imageLimitsIn(const hipDeviceProp_tR0600& /*form*/) {
  return {offsetof(hipDeviceProp_tR0600, maxTexture1D),
          offsetof(hipDeviceProp_tR0600, surfaceAlignment)};
}

constexpr std::array<size_t, 2> imageLimitsIn(const hipDeviceProp_tR0000& /*form*/) {
  return {offsetof(hipDeviceProp_tR0000, maxTexture1D),
          offsetof(hipDeviceProp_tR0000, hdpMemFlushCntl)};
}

template <class Properties>
void showProperties(const char* form, hipError_t (*get)(Properties*, int), int gpu) {
  Properties properties{};
  std::printf("%s: %s\n", form, hipGetErrorName(get(&properties, gpu)));
  // Addresses differ from one process to the next.
  for (unsigned** address : {&properties.hdpMemFlushCntl, &properties.hdpRegFlushCntl}) {
    *address = reinterpret_cast<unsigned*>(static_cast<uintptr_t>(*address != nullptr));
  }
  auto words = std::bit_cast<std::array<int, sizeof(Properties) / sizeof(int)>>(properties);
  const auto [first, end] = imageLimitsIn(properties);
  if (!hasImages(gpu)) std::fill(&words[first / sizeof(int)], &words[end / sizeof(int)], 0);
  for (size_t word = 0; word < words.size(); ++word) {
    if (words[word] != 0) std::printf("%s byte %zu: %d\n", form, word * sizeof(int), words[word]);
  }
}

void showAttributes(int first, int last, int gpu) {
  for (int number = first; number <= last; ++number) {
    const auto attribute = static_cast<hipDeviceAttribute_t>(number);
    const bool isAddress = attribute == hipDeviceAttributeHdpMemFlushCntl ||
                           attribute == hipDeviceAttributeHdpRegFlushCntl;
    const bool isImageLimit = attribute >= hipDeviceAttributeMaxSurface1D &&
                              attribute <= hipDeviceAttributeMaxTextureCubemapLayered;
    if (isAddress || (isImageLimit && !hasImages(gpu))) continue;
    show<int>("attribute", number,
              [&](int* value) { return hipDeviceGetAttribute(value, attribute, gpu); });
  }
}

void showLink(int gpu, int peer) {
  show<int>("can access", peer, [&](int* can) { return hipDeviceCanAccessPeer(can, gpu, peer); });
  for (const auto attribute :
       {hipDevP2PAttrPerformanceRank, hipDevP2PAttrAccessSupported,
        hipDevP2PAttrNativeAtomicSupported, hipDevP2PAttrHipArrayAccessSupported}) {
    show<int>("peer attribute", attribute,
              [&](int* value) { return hipDeviceGetP2PAttribute(value, attribute, gpu, peer); });
  }
  uint32_t hops = 0;
  show<uint32_t>("link type", peer, [&](uint32_t* type) {
    return hipExtGetLinkTypeAndHopCount(gpu, peer, type, &hops);
  });
  std::printf("hops: %u\n", hops);
}

void showGpu(int gpu, int gpus) {
  std::array<char, 16> address{};
  const hipError_t result = hipDeviceGetPCIBusId(address.data(), address.size(), gpu);
  std::printf("GPU %d: %s %s\n", gpu, hipGetErrorName(result), address.data());
  showProperties("R0600", hipGetDevicePropertiesR0600, gpu);
  showProperties("R0000", hipGetDevicePropertiesR0000, gpu);
  showAttributes(hipDeviceAttributeCudaCompatibleBegin, kLastAttributeLikeCudas + 1, gpu);
  showAttributes(hipDeviceAttributeAmdSpecificBegin, kLastAttributeOfAmds + 1, gpu);
  for (int peer = 0; peer <= gpus; ++peer) showLink(gpu, peer);
}

}  // namespace

int main() {
  int gpus = 0;
  if (hipGetDeviceCount(&gpus) != hipSuccess) return 1;
  for (int gpu = 0; gpu < gpus; ++gpu) showGpu(gpu, gpus);

  for (const auto limit : {hipLimitStackSize, hipLimitPrintfFifoSize, hipLimitMallocHeapSize}) {
    show<size_t>("limit", limit, [&](size_t* value) { return hipDeviceGetLimit(value, limit); });
  }
#if HIP_VERSION_MAJOR >= 7
  for (const auto limit :
       {hipExtLimitScratchMin, hipExtLimitScratchMax, hipExtLimitScratchCurrent}) {
    show<size_t>("limit", limit, [&](size_t* value) { return hipDeviceGetLimit(value, limit); });
  }
  show<int>("runtime version", 0, hipRuntimeGetVersion);
  show<int>("driver version", 0, hipDriverGetVersion);
#endif
  show<unsigned>("flags", 0, hipGetDeviceFlags);
  for (int number = 0; number <= hipErrorTbd + 1; ++number) {
    const auto code = static_cast<hipError_t>(number);
    const char* name = nullptr;
    if (hipDrvGetErrorName(code, &name) != hipSuccess) continue;
    std::printf("error %d: %s, %s\n", number, name, hipGetErrorString(code));
  }
}
