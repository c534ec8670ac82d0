// Addresses and physical memory that a program manages itself, and external memory.

#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <numeric>

#include "memory_support.hpp"

using namespace test::memory;

TEST_CASE("copies and fills cross mappings, and stop at a hole") {
  test::skipOnStock("keeps a copy within one mapping");
  constexpr size_t kPiece = 64 << 10;
  constexpr size_t kCount = 2 * kPiece / sizeof(unsigned);
  char* range = reserve(3 * kPiece);
  const Physical low = makePhysical(kPiece);
  const Physical high = makePhysical(kPiece);
  mapWithAccess(range, kPiece, low);
  REQUIRE_OK(hipMemMap(range + kPiece, kPiece, 0, high, 0));
  CHECK(hipMemset(range, 0, 2 * kPiece) == hipErrorInvalidValue);
  const hipMemAccessDesc access = accessFor(0);
  REQUIRE_OK(hipMemSetAccess(range, 2 * kPiece, &access, 1));

  Words words(kCount);
  std::iota(words.begin(), words.end(), 1);
  write(range, words);
  REQUIRE_OK(hipMemsetD32(range + kPiece - 4, 7, 2));
  words[kCount / 2 - 1] = words[kCount / 2] = 7;
  CHECK(read(range, kCount) == words);
  CHECK(hipMemset(range, 0, 2 * kPiece + 1) == hipErrorInvalidValue);

  // A GPU without access copies through the one that has it.
  int gpus = 0;
  REQUIRE_OK(hipGetDeviceCount(&gpus));
  REQUIRE_OK(hipSetDevice(gpus - 1));
  CHECK(read(range, kCount) == words);
  REQUIRE_OK(hipSetDevice(0));

  CHECK(hipMemMap(range + kPiece, kPiece, 0, low, 0) == hipErrorInvalidValue);
  CHECK(hipMemUnmap(range, kPiece / 2) == hipErrorInvalidValue);
  CHECK(hipMemUnmap(range, 3 * kPiece) == hipErrorInvalidValue);
  CHECK(hipMemAddressFree(range, 3 * kPiece) == hipErrorInvalidValue);
  CHECK(hipFree(range) == hipErrorInvalidValue);
  CHECK(read(range, kCount) == words);
  REQUIRE_OK(hipMemUnmap(range, 2 * kPiece));
  REQUIRE_OK(hipMemAddressFree(range, 3 * kPiece));
}

TEST_CASE("physical memory keeps its data, and goes back with its last handle and mapping") {
  test::skipOnStock("does not count a retained handle");
  constexpr size_t kBytes = 64 * kMiB;
  const test::DeviceArray<unsigned> startsTheQueues;
  char* range = reserve(2 * kBytes);
  const size_t atFirst = freeBytes();
  hipMemGenericAllocationHandle_t memory = makePhysical(kBytes).release();
  mapWithAccess(range, kBytes, memory);
  REQUIRE_OK(hipMemRelease(memory));
  CHECK(hipMemRelease(memory) == hipErrorInvalidValue);
  write(range, {4});

  REQUIRE_OK(hipMemRetainAllocationHandle(&memory, range + 100));
  REQUIRE_OK(hipMemUnmap(range, kBytes));
  mapWithAccess(range + kBytes, kBytes, memory);
  REQUIRE_OK(hipMemRelease(memory));
  CHECK(read(range + kBytes, 1) == Words{4});
  CHECK(freeBytes() < atFirst - kBytes / 2);
  REQUIRE_OK(hipMemUnmap(range + kBytes, kBytes));
  CHECK(freeBytes() > atFirst - kBytes / 2);
  CHECK(hipMemMap(range, kBytes, 0, memory, 0) == hipErrorInvalidValue);
  REQUIRE_OK(hipMemAddressFree(range, 2 * kBytes));
}

TEST_CASE("external memory is the buffer behind its descriptor, for as long as it is mapped") {
  constexpr size_t kBytes = 2 * kMiB;
  char* range = reserve(kBytes);
  const Physical physical = makePhysical(kBytes);
  mapWithAccess(range, kBytes, physical);
  write(range + kMiB, {4});
  hipExternalMemoryHandleDesc handle = {.type = hipExternalMemoryHandleTypeOpaqueFd,
                                        .size = kBytes};
  REQUIRE_OK(hipMemExportToShareableHandle(&handle.handle.fd, physical, kDescriptor, 0));
  hipExternalMemory_t external = nullptr;
  REQUIRE_OK(hipImportExternalMemory(&external, &handle));

  void* mapped = nullptr;
  hipExternalMemoryBufferDesc part = {.offset = kMiB, .size = kMiB + 1};
  CHECK(hipExternalMemoryGetMappedBuffer(&mapped, external, &part) == hipErrorInvalidValue);
  part.size = kMiB;
  REQUIRE_OK(hipExternalMemoryGetMappedBuffer(&mapped, external, &part));
  REQUIRE_OK(hipDestroyExternalMemory(external));
  append(mapped, 5);
  CHECK(read(range + kMiB, 1) == Words{test::withDigit(4, 5)});
  // Stock copies from the buffer's start and checks neither. It also frees the buffer as its own,
  // which aborts a ROCr that is built with assertions.
  if (!test::runsOnStock()) {
    CHECK(read(mapped, 1) == Words{test::withDigit(4, 5)});
    CHECK(hipDestroyExternalMemory(external) == hipErrorInvalidValue);
    handle.size = 2 * kBytes;
    CHECK(hipImportExternalMemory(&external, &handle) == hipErrorInvalidValue);
    REQUIRE_OK(hipFree(mapped));
  }
  close(handle.handle.fd);
  CHECK(hipImportExternalMemory(&external, &handle) != hipSuccess);
  REQUIRE_OK(hipMemUnmap(range, kBytes));
  REQUIRE_OK(hipMemAddressFree(range, kBytes));
}

TEST_CASE("the recommended granularity is ROCr's block, and the least a page") {
  test::skipOnStock("recommends a page");
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  size_t bytes = 0;
  REQUIRE_OK(
      hipMemGetAllocationGranularity(&bytes, &properties, hipMemAllocationGranularityMinimum));
  CHECK(bytes == 4096);
  REQUIRE_OK(
      hipMemGetAllocationGranularity(&bytes, &properties, hipMemAllocationGranularityRecommended));
  CHECK(bytes == 2 * kMiB);
}

#if HIP_VERSION_MAJOR >= 7

TEST_CASE("physical memory can be uncached") {
  test::skipOnStock("does not take it from the pool of uncached memory");
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypeUncached;
  properties.location = {hipMemLocationTypeDevice, 0};
  Physical memory;
  REQUIRE_OK(hipMemCreate(memory.out(), kMiB, &properties, 0));
  char* range = reserve(kMiB);
  mapWithAccess(range, kMiB, memory);
  write(range, {5});
  CHECK(read(range, 1) == Words{5});

  hsa_amd_vmem_alloc_handle_t handle{};
  hsa_amd_memory_pool_t pool{};
  hsa_amd_memory_type_t type{};
  uint32_t flags = 0;
  REQUIRE(hsa_amd_vmem_retain_alloc_handle(&handle, range) == HSA_STATUS_SUCCESS);
  hsa_amd_vmem_get_alloc_properties_from_handle(handle, &pool, &type);
  hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, &flags);
  hsa_amd_vmem_handle_release(handle);
  CHECK((flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED) != 0);
  REQUIRE_OK(hipMemUnmap(range, kMiB));
  REQUIRE_OK(hipMemAddressFree(range, kMiB));
}

TEST_CASE("physical memory at the host's location serves the CPU and a GPU") {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeHost, 0};
  hipDeviceProp_t gpu{};
  REQUIRE_OK(hipGetDeviceProperties(&gpu, 0));
  Physical memory;
  REQUIRE(hipMemCreate(memory.out(), kMiB, &properties, 0) ==
          (gpu.isLargeBar != 0 ? hipSuccess : hipErrorNotSupported));
  if (gpu.isLargeBar == 0) return;
  char* range = reserve(kMiB);
  mapWithAccess(range, kMiB, memory);
  const hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  REQUIRE_OK(hipMemSetAccess(range, kMiB, &access, 1));
  auto* const word = reinterpret_cast<volatile unsigned*>(range);
  *word = 2;
  append(range, 3);
  CHECK(*word == test::withDigit(2, 3));
  REQUIRE_OK(hipMemUnmap(range, kMiB));
  REQUIRE_OK(hipMemAddressFree(range, kMiB));
}

TEST_CASE("a range within a mapping is exported as the DMA buffer of its physical memory") {
  test::skipOnStock("exports only from a mapping's start");
  constexpr size_t kBytes = 2 * kMiB;
  const Physical memory = makePhysical(kBytes);
  char* range = reserve(2 * kBytes);
  mapWithAccess(range, kBytes, memory);
  write(range + kMiB, {8});
  int file = -1;
  CHECK(hipMemGetHandleForAddressRange(&file, range + kMiB, kBytes, hipMemRangeHandleTypeDmaBufFd,
                                       0) == hipErrorInvalidValue);
  REQUIRE_OK(
      hipMemGetHandleForAddressRange(&file, range + kMiB, kMiB, hipMemRangeHandleTypeDmaBufFd, 0));
  Physical imported;
  REQUIRE_OK(hipMemImportFromShareableHandle(imported.out(), &file, kDescriptor));
  close(file);
  mapWithAccess(range + kBytes, kBytes, imported);
  CHECK(read(range + kBytes + kMiB, 1) == Words{8});
  REQUIRE_OK(hipMemUnmap(range, 2 * kBytes));
  REQUIRE_OK(hipMemAddressFree(range, 2 * kBytes));
}

TEST_CASE("memory at an offset that the program cannot know is not exported as a DMA buffer") {
  test::skipOnStock("hides the offset");
  const Pool pool = makePool();
  void* first = allocate(pool, 4096, nullptr);
  void* second = allocate(pool, 4096, nullptr);
  int file = -1;
  CHECK(hipMemGetHandleForAddressRange(&file, second, 4096, hipMemRangeHandleTypeDmaBufFd, 0) ==
        hipErrorNotSupported);
  REQUIRE_OK(hipFree(first));
  REQUIRE_OK(hipFree(second));
}

#endif
