// Allocation, pointer queries, peer access and the stream-ordered pool.

#include <hsa/hsa_ext_amd.h>

#include <catch2/generators/catch_generators.hpp>
#include <thread>

#include "support.hpp"

namespace {

using DeviceMemory = test::Owned<void*, hipFree>;

hipPointerAttribute_t attributesOf(const void* pointer) {
  hipPointerAttribute_t attributes{};
  REQUIRE_OK(hipPointerGetAttributes(&attributes, pointer));
  return attributes;
}

bool isKnown(const void* pointer) {
  return attributesOf(pointer).type != hipMemoryTypeUnregistered;
}

char* bytesOf(void* pointer) { return static_cast<char*>(pointer); }

unsigned readWord(const void* address) {
  unsigned word = 0;
  REQUIRE_OK(hipMemcpy(&word, address, sizeof word, hipMemcpyDefault));
  return word;
}

// Whether a kernel of the current device can read and write the word.
bool kernelUpdates(void* address) {
  const unsigned before = readWord(address);
  test::appendDigit<<<1, 1>>>(static_cast<unsigned*>(address), 7);
  REQUIRE_OK(hipDeviceSynchronize());
  return readWord(address) == test::withDigit(before, 7);
}

void* allocateOn(hipStream_t stream, size_t bytes) {
  void* memory = nullptr;
  REQUIRE_OK(hipMallocAsync(&memory, bytes, stream));
  return memory;
}

}  // namespace

TEST_CASE("an allocation is known by every address within it, until it is freed") {
  void* memory = nullptr;
  REQUIRE_OK(hipMalloc(&memory, 1000));
  char* last = bytesOf(memory) + 999;
  void* base = nullptr;
  size_t size = 0;
  REQUIRE_OK(hipMemGetAddressRange(&base, &size, last));
  CHECK(base == memory);
  CHECK(size == 1000);
  CHECK(attributesOf(last).type == hipMemoryTypeDevice);
  CHECK(attributesOf(last).devicePointer == last);
  CHECK(attributesOf(last).hostPointer == nullptr);
  CHECK(hipMemGetAddressRange(&base, &size, last + 1) == hipErrorNotFound);

  hipError_t freed = hipErrorUnknown;
  std::thread([&] { freed = hipFree(memory); }).join();
  REQUIRE_OK(freed);
  CHECK(!isKnown(last));
  CHECK(hipFree(memory) == hipErrorInvalidValue);
}

TEST_CASE("kernels can use each kind of device memory") {
  const unsigned flags =
      GENERATE(hipDeviceMallocDefault, hipDeviceMallocFinegrained, hipDeviceMallocUncached);
  DeviceMemory memory;
  REQUIRE_OK(hipExtMallocWithFlags(memory.out(), 64, flags));
  CHECK(attributesOf(memory).allocationFlags == flags);
  CHECK(kernelUpdates(memory));
}

TEST_CASE("pinned and managed memory is the host's and the kernels' at once") {
  DeviceMemory memory;
  SECTION("pinned") {
    const unsigned flags =
        GENERATE(0U, hipHostMallocMapped, hipHostMallocCoherent, hipHostMallocNonCoherent);
    REQUIRE_OK(hipHostMalloc(memory.out(), 64, flags));
    unsigned reported = 1;
    REQUIRE_OK(hipHostGetFlags(&reported, memory));
    CHECK(reported == flags);
    CHECK(attributesOf(memory).type == hipMemoryTypeHost);
  }
  SECTION("managed") {
    REQUIRE_OK(hipMallocManaged(memory.out(), 64));
    CHECK(attributesOf(memory).type == hipMemoryTypeManaged);
    CHECK(attributesOf(memory).isManaged == 1);
  }
  auto* word = static_cast<unsigned*>(attributesOf(memory).hostPointer);
  *word = 1;
  CHECK(kernelUpdates(memory));
  CHECK(*word == test::withDigit(1, 7));
}

TEST_CASE("registered memory is known by its host and its device address") {
  std::vector<unsigned> words(3000, 1);
  CHECK(!isKnown(&words[2000]));
  REQUIRE_OK(hipHostRegister(&words[1], 2998 * sizeof(unsigned), hipHostRegisterMapped));
  void* onDevice = nullptr;
  REQUIRE_OK(hipHostGetDevicePointer(&onDevice, &words[2000], 0));
  CHECK(attributesOf(&words[2000]).devicePointer == onDevice);
  CHECK(attributesOf(onDevice).hostPointer == &words[2000]);
  CHECK(kernelUpdates(onDevice));
  CHECK(words[2000] == test::withDigit(1, 7));
  CHECK(!isKnown(words.data()));
  if (!test::runsOnStock()) {  // which then loses track of one of the ranges
    CHECK(hipHostRegister(&words[5], 4, 0) == hipErrorHostMemoryAlreadyRegistered);
    CHECK(hipHostRegister(words.data(), 8, 0) == hipErrorHostMemoryAlreadyRegistered);
    CHECK(hipFree(&words[1]) == hipErrorInvalidValue);
    CHECK(kernelUpdates(onDevice));
  }

  REQUIRE_OK(hipHostUnregister(&words[1]));
  CHECK(!isKnown(&words[2000]));
  CHECK(!isKnown(onDevice));
  CHECK(hipHostUnregister(&words[1]) == hipErrorHostMemoryNotRegistered);
}

TEST_CASE("pitched memory has room for all its rows") {
  hipPitchedPtr pitched{};
  REQUIRE_OK(hipMalloc3D(&pitched, {300, 5, 3}));
  size_t size = 0;
  REQUIRE_OK(hipMemPtrGetInfo(pitched.ptr, &size));
  CHECK(pitched.pitch >= 300);
  CHECK(size == pitched.pitch * 5 * 3);
  REQUIRE_OK(hipFree(pitched.ptr));
}

TEST_CASE("impossible allocations are refused") {
  void* memory = nullptr;
  size_t pitch = 0;
  CHECK(hipMalloc(nullptr, 1) == hipErrorInvalidValue);
  CHECK(hipMalloc(&memory, SIZE_MAX) == hipErrorOutOfMemory);
  CHECK(hipHostMalloc(&memory, SIZE_MAX) == hipErrorOutOfMemory);
  CHECK(hipHostMalloc(&memory, 1, hipHostMallocCoherent | hipHostMallocNonCoherent) ==
        hipErrorInvalidValue);
  CHECK(hipExtMallocWithFlags(&memory, 1, 5) == hipErrorInvalidValue);
  CHECK(hipMallocManaged(&memory, 0) == hipErrorInvalidValue);
  CHECK(hipMallocPitch(&memory, &pitch, SIZE_MAX, 1) == hipErrorInvalidValue);
  CHECK(hipFree(&pitch) == hipErrorInvalidValue);
  if (!test::runsOnStock()) {  // whose arithmetic wraps
    CHECK(hipMallocPitch(&memory, &pitch, 256, (size_t{1} << 56) + 1) == hipErrorOutOfMemory);
    CHECK(hipMallocAsync(&memory, SIZE_MAX, nullptr) == hipErrorOutOfMemory);
  }
  CHECK(memory == nullptr);
}

TEST_CASE("an array reports its shape, and its handle dies with it") {
  HIP_ARRAY3D_DESCRIPTOR shape = {5, 4, 3, HIP_AD_FORMAT_SIGNED_INT16, 2, 0};
  hipArray_t array = nullptr;
  REQUIRE_OK(hipArray3DCreate(&array, &shape));
  hipChannelFormatDesc channels{};
  hipExtent extent{};
  REQUIRE_OK(hipArrayGetInfo(&channels, &extent, nullptr, array));
  CHECK(std::vector{channels.x, channels.y, channels.z, channels.w} == std::vector{16, 16, 0, 0});
  CHECK(channels.f == hipChannelFormatKindSigned);
  CHECK(std::vector{extent.width, extent.height, extent.depth} == std::vector<size_t>{5, 4, 3});
  REQUIRE_OK(hipArrayDestroy(array));
  CHECK(hipArray3DGetDescriptor(&shape, array) == hipErrorInvalidHandle);

  shape.NumChannels = 3;
  CHECK(hipArray3DCreate(&array, &shape) == hipErrorInvalidValue);
  int widest = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&widest, hipDeviceAttributeMaxTexture2DWidth, 0));
  CHECK(hipMallocArray(&array, &channels, widest + 1, 4) == hipErrorInvalidValue);
  channels.y = 8;
  CHECK(hipMallocArray(&array, &channels, 4, 4) == hipErrorInvalidValue);
}

TEST_CASE("hipFree waits for the device's work") {
  const test::DeviceArray<unsigned> word;
  void* memory = nullptr;
  REQUIRE_OK(hipMalloc(&memory, 64));
  const test::Stream stream = test::makeStream();
  test::Gate gate(stream);
  test::appendDigit<<<1, 1, 0, stream>>>(word.data(), 1);
  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    gate.open();
  });
  REQUIRE_OK(hipFree(memory));
  CHECK(word.read()[0] == 1);
}

TEST_CASE("peer access covers memory allocated before and after it is enabled") {
  test::requireGpus(2);
  constexpr size_t kOwnBlock = size_t{4} << 20;  // smaller allocations share their mappings
  DeviceMemory before;
  DeviceMemory after;
  REQUIRE_OK(hipMalloc(before.out(), kOwnBlock));
  REQUIRE_OK(hipSetDevice(1));
  CHECK(hipDeviceDisablePeerAccess(0) == hipErrorPeerAccessNotEnabled);
  CHECK(hipDeviceEnablePeerAccess(1, 0) == hipErrorInvalidDevice);
  REQUIRE_OK(hipDeviceEnablePeerAccess(0, 0));
  CHECK(hipDeviceEnablePeerAccess(0, 0) == hipErrorPeerAccessAlreadyEnabled);
  REQUIRE_OK(hipSetDevice(0));
  REQUIRE_OK(hipMalloc(after.out(), kOwnBlock));

  REQUIRE_OK(hipSetDevice(1));
  CHECK(kernelUpdates(before));
  CHECK(kernelUpdates(after));
  CHECK(attributesOf(after).device == 0);
  REQUIRE_OK(hipDeviceDisablePeerAccess(0));
  REQUIRE_OK(hipSetDevice(0));
}

TEST_CASE("hipMemcpyPeer takes its turn on the null streams of both devices") {
  test::requireGpus(2);
  test::skipOnStock("does not wait for the source's device");
  const test::DeviceArray<unsigned> target;
  REQUIRE_OK(hipSetDevice(1));
  const test::DeviceArray<unsigned> source;
  test::Gate gate(nullptr);
  test::appendDigit<<<1, 1>>>(source.data(), 1);
  REQUIRE_OK(hipSetDevice(0));
  REQUIRE_OK(hipMemcpyPeer(target.data(), 0, source.data(), 1, sizeof(unsigned)));
  REQUIRE_OK(hipSetDevice(1));
  test::appendDigit<<<1, 1>>>(source.data(), 2);
  REQUIRE_OK(hipSetDevice(0));
  gate.open();
  CHECK(target.read()[0] == 1);
  CHECK(source.read()[0] == test::withDigit(1, 2));
}

TEST_CASE("freed stream-ordered memory serves its own stream at once, and others later") {
  test::skipOnStock("blocks here while a stream is held up");
  // Such a block has a segment to itself, in a pool that holds nothing else.
  constexpr size_t kBytes = 1234567;
  hipMemPool_t pool = nullptr;
  REQUIRE_OK(hipDeviceGetDefaultMemPool(&pool, 0));
  REQUIRE_OK(hipDeviceSynchronize());
  REQUIRE_OK(hipMemPoolTrimTo(pool, 0));
  const test::Stream stream = test::makeStream();
  const test::Stream other = test::makeStream();
  test::Gate gate(stream);
  void* first = allocateOn(stream, kBytes);
  REQUIRE_OK(hipFreeAsync(first, stream));
  CHECK(allocateOn(stream, kBytes) == first);
  REQUIRE_OK(hipFreeAsync(first, stream));
  void* elsewhere = allocateOn(other, kBytes);
  CHECK(elsewhere != first);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(kernelUpdates(elsewhere));

  CHECK(hipFreeAsync(first, stream) == hipErrorInvalidValue);
  CHECK(allocateOn(other, kBytes) == first);
  REQUIRE_OK(hipFree(first));
  REQUIRE_OK(hipFree(elsewhere));
}

TEST_CASE("the pool gives a large block back unprompted, once its stream has freed it") {
  test::skipOnStock("blocks here while a stream is held up");
  const test::Stream stream = test::makeStream();
  test::Gate gate(stream);
  void* block = allocateOn(stream, size_t{100} << 20);
  // HIP's queries of sizes would trim the pool, and its other calls must not be given freed memory.
  const auto isKept = [&] {
    hsa_amd_pointer_info_t info = {.size = sizeof info};
    REQUIRE(hsa_amd_pointer_info(block, &info, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS);
    return info.type != HSA_EXT_POINTER_TYPE_UNKNOWN;
  };
  REQUIRE_OK(hipFreeAsync(block, stream));
  CHECK(isKept());
  gate.open();
  for (int naps = 0; naps < 10000 && isKept(); ++naps) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  CHECK(!isKept());
}

TEST_CASE("a reset frees the memory of its own device only") {
  test::requireGpus(2);
  const test::DeviceArray<unsigned> kept;
  REQUIRE_OK(hipSetDevice(1));
  void* device = nullptr;
  REQUIRE_OK(hipMalloc(&device, 64));
  void* pooled = allocateOn(nullptr, 64);
  REQUIRE_OK(hipDeviceReset());
  REQUIRE_OK(hipSetDevice(0));
  CHECK(!isKnown(device));
  CHECK(!isKnown(pooled));
  CHECK(kernelUpdates(kept.data()));
}
