// Pools: their counts and limits, and which freed memory serves which stream.

#include <hsa/hsa_ext_amd.h>

#include <thread>

#include "memory_support.hpp"

using namespace test::memory;

TEST_CASE("a pool counts its memory, keeps what its threshold says, and trims") {
  if (HIP_VERSION_MAJOR >= 7) test::skipOnStock("counts in units of 32 MiB");
  const Pool pool = makeKeepingPool();
  const test::Stream stream = test::makeStream();
  void* large = allocate(pool, 128 * kMiB, stream);
  void* small = allocate(pool, kMiB, stream);
  REQUIRE_OK(hipFreeAsync(large, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(gauge(pool, hipMemPoolAttrUsedMemCurrent) == kMiB);
  size_t size = 0;
  if (!test::runsOnStock()) CHECK(hipMemPtrGetInfo(large, &size) == hipErrorInvalidValue);
  CHECK(gauge(pool, hipMemPoolAttrUsedMemHigh) == 129 * kMiB);
  const size_t whileKept = freeBytes();
  CHECK(gauge(pool, hipMemPoolAttrReservedMemCurrent) == 129 * kMiB);

  REQUIRE_OK(hipMemPoolTrimTo(pool, 0));
  CHECK(gauge(pool, hipMemPoolAttrReservedMemCurrent) == kMiB);
  CHECK(gauge(pool, hipMemPoolAttrReservedMemHigh) == 129 * kMiB);
  CHECK(freeBytes() > whileKept + 64 * kMiB);
  REQUIRE_OK(hipFreeAsync(small, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
}

TEST_CASE("a block in use serves another stream only if that one waits for the free") {
  test::skipOnStock("blocks here while a stream is held up");
  const Pool pool = makePool();
  const test::Stream first = test::makeStream();
  const test::Stream second = test::makeStream();
  const test::Event beforeFree = test::makeEvent();
  const test::Event afterFree = test::makeEvent();
  void* block = allocate(pool, kMiB, first);
  test::Gate gate(first);
  REQUIRE_OK(hipEventRecord(beforeFree, first));
  REQUIRE_OK(hipFreeAsync(block, first));
  REQUIRE_OK(hipEventRecord(afterFree, first));

  SECTION("an event after the free") {
    REQUIRE_OK(hipStreamWaitEvent(second, afterFree, 0));
    void* next = allocate(pool, kMiB, second);
    CHECK(next == block);
    REQUIRE_OK(hipFreeAsync(next, second));
  }
  SECTION("an event before the free") {
    REQUIRE_OK(hipStreamWaitEvent(second, beforeFree, 0));
    void* next = allocate(pool, kMiB, second);
    CHECK(next != block);
    REQUIRE_OK(hipFreeAsync(next, second));
  }
  gate.open();
  REQUIRE_OK(hipDeviceSynchronize());
}

TEST_CASE("a destroyed pool's memory lasts until it is freed, and the default pool takes over") {
  test::skipOnStock("takes a destroyed pool's handle");
  hipMemPool_t pool = makePool().release();
  REQUIRE_OK(hipDeviceSetMemPool(0, pool));
  void* memory = nullptr;
  REQUIRE_OK(hipMallocAsync(&memory, 32 * kMiB, nullptr));
  CHECK(gauge(pool, hipMemPoolAttrUsedMemCurrent) == 32 * kMiB);
  write(memory, {5});
  REQUIRE_OK(hipMemPoolDestroy(pool));
  CHECK(hipMemPoolTrimTo(pool, 0) == hipErrorInvalidValue);
  hipMemPool_t current = nullptr;
  hipMemPool_t byDefault = nullptr;
  REQUIRE_OK(hipDeviceGetMemPool(&current, 0));
  REQUIRE_OK(hipDeviceGetDefaultMemPool(&byDefault, 0));
  CHECK(current == byDefault);

  append(memory, 1);
  CHECK(read(memory, 1) == Words{test::withDigit(5, 1)});
  REQUIRE_OK(hipFree(memory));
  hsa_amd_pointer_info_t known = {.size = sizeof known};
  REQUIRE(hsa_amd_pointer_info(memory, &known, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS);
  CHECK(known.type == HSA_EXT_POINTER_TYPE_UNKNOWN);
}

TEST_CASE("a pool's largest size counts what it holds now") {
  test::skipOnStock("counts the most that the pool has ever held");
  const Pool pool = makePool(4 * kMiB);
  void* memory = allocate(pool, kMiB, nullptr);
  void* refused = nullptr;
  CHECK(hipMallocFromPoolAsync(&refused, 4 * kMiB, pool, nullptr) == hipErrorOutOfMemory);
  REQUIRE_OK(hipFree(memory));
  REQUIRE_OK(hipFree(allocate(pool, 4 * kMiB, nullptr)));
}

TEST_CASE("a trim makes no room under a pool's largest size until its high mark is reset") {
  const Pool pool = makePool(kMiB);
  REQUIRE_OK(hipFreeAsync(allocate(pool, kMiB, nullptr), nullptr));
  REQUIRE_OK(hipStreamSynchronize(nullptr));
  REQUIRE_OK(hipMemPoolTrimTo(pool, 0));
  void* refused = nullptr;
  CHECK(hipMallocFromPoolAsync(&refused, kMiB, pool, nullptr) == hipErrorOutOfMemory);
  uint64_t zero = 0;
  REQUIRE_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReservedMemHigh, &zero));
  REQUIRE_OK(hipFree(allocate(pool, kMiB, nullptr)));
}

TEST_CASE("a pool's access reaches its old blocks and its new ones") {
  test::requireGpus(2);
  const Pool pool = makePool();
  void* before = allocate(pool, 4 * kMiB, nullptr);
  const hipMemAccessDesc access = accessFor(1);
  REQUIRE_OK(hipMemPoolSetAccess(pool, &access, 1));
  for (void* memory : {before, allocate(pool, 4 * kMiB, nullptr)}) {
    write(memory, {2});
    REQUIRE_OK(hipSetDevice(1));
    append(memory, 3);
    REQUIRE_OK(hipSetDevice(0));
    CHECK(read(memory, 1) == Words{test::withDigit(2, 3)});
    REQUIRE_OK(hipFree(memory));
  }
}

TEST_CASE("a freed block is split for smaller ones, and they are merged again") {
  test::skipOnStock("never splits a block");
  const Pool pool = makeKeepingPool();
  const test::Stream stream = test::makeStream();
  char* const whole = static_cast<char*>(allocate(pool, 1024 * kMiB, stream));
  REQUIRE_OK(hipFreeAsync(whole, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));

  std::vector<void*> parts(8);
  for (void*& part : parts) part = allocate(pool, 64 * kMiB, stream);
  for (unsigned i = 0; i < parts.size(); ++i) write(parts[i], {i});
  for (unsigned i = 0; i < parts.size(); ++i) {
    void* base = nullptr;
    size_t bytes = 0;
    REQUIRE_OK(hipMemGetAddressRange(&base, &bytes, static_cast<char*>(parts[i]) + kMiB));
    CHECK(base == parts[i]);
    CHECK(bytes == 64 * kMiB);
    CHECK(read(parts[i], 1) == Words{i});
  }
  CHECK(hipMemset(parts[0], 0, 64 * kMiB + 1) == hipErrorInvalidValue);
  CHECK(gauge(pool, hipMemPoolAttrUsedMemCurrent) == 512 * kMiB);

  test::Gate gate(stream);
  for (void* part : parts) REQUIRE_OK(hipFreeAsync(part, stream));
  CHECK(hipFreeAsync(parts[1], stream) == hipErrorInvalidValue);
  CHECK(allocate(pool, 1024 * kMiB, stream) == whole);
  CHECK(gauge(pool, hipMemPoolAttrReservedMemHigh) == 1024 * kMiB);
  gate.open();
  REQUIRE_OK(hipFree(whole));
}

TEST_CASE("a small block keeps no large segment from the driver") {
  test::skipOnStock("keeps the large one");
  const Pool pool = makePool();
  REQUIRE_OK(hipFreeAsync(allocate(pool, 1024 * kMiB, nullptr), nullptr));
  void* small = allocate(pool, 2 * kMiB, nullptr);
  REQUIRE_OK(hipDeviceSynchronize());
  REQUIRE_OK(hipMemPoolTrimTo(pool, 0));
  CHECK(gauge(pool, hipMemPoolAttrReservedMemCurrent) < 512 * kMiB);
  REQUIRE_OK(hipFree(small));
}

TEST_CASE("a buffer that grows in a held stream reuses its pending frees") {
  test::skipOnStock("blocks here while a stream is held up");
  const Pool pool = makePool();
  const test::Stream stream = test::makeStream();
  test::Gate gate(stream);
  constexpr size_t kLargest = 512 * kMiB;
  for (size_t bytes = 64 * kMiB; bytes <= kLargest; bytes += kMiB) {
    REQUIRE_OK(hipFreeAsync(allocate(pool, bytes, stream), stream));
  }
  CHECK(gauge(pool, hipMemPoolAttrReservedMemHigh) < 5 * kLargest);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
}

TEST_CASE("a full pool orders a stream after another's pending free") {
  test::skipOnStock("blocks here while a stream is held up");
  const Pool pool = makePool(kMiB);
  const test::Stream first = test::makeStream();
  const test::Stream second = test::makeStream();
  auto* const block = static_cast<unsigned*>(allocate(pool, kMiB, first));
  write(block, {1});
  test::Gate gate(first);
  test::appendDigit<<<1, 1, 0, first>>>(block, 2);
  REQUIRE_OK(hipFreeAsync(block, first));
  REQUIRE(allocate(pool, kMiB, second) == block);
  test::appendDigit<<<1, 1, 0, second>>>(block, 3);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(second));
  CHECK(read(block, 1) == Words{test::withDigit(test::withDigit(1, 2), 3)});
  REQUIRE_OK(hipFree(block));
}

TEST_CASE("a peer reaches blocks that share a segment") {
  test::requireGpus(2);
  test::skipOnStock("maps a pool's memory only through hipMemPoolSetAccess");
  const Pool pool = makePool();
  void* first = allocate(pool, 4096, nullptr);
  void* second = allocate(pool, 4096, nullptr);
  write(second, {2});
  REQUIRE_OK(hipSetDevice(1));
  CHECK(read(second, 1) == Words{2});
  append(second, 3);
  REQUIRE_OK(hipSetDevice(0));
  CHECK(read(second, 1) == Words{test::withDigit(2, 3)});
  REQUIRE_OK(hipFree(first));
  REQUIRE_OK(hipFree(second));
}

TEST_CASE("a pool waits for pending frees before it fails, but not in vain") {
  test::skipOnStock("blocks here while a stream is held up");
  const Pool pool = makePool();
  const test::Stream stream = test::makeStream();
  const size_t fifth = freeBytes() / 5;
  test::Gate gate(stream);
  REQUIRE_OK(hipFreeAsync(allocate(pool, 2 * fifth, stream), stream));
  void* refused = nullptr;
  CHECK(hipMallocFromPoolAsync(&refused, 6 * fifth, pool, stream) == hipErrorOutOfMemory);

  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    gate.open();
  });
  REQUIRE_OK(hipFree(allocate(pool, 4 * fifth, stream)));
}

TEST_CASE("the library's own allocations trim a pool that holds the whole GPU") {
  test::skipOnStock("has its own ways to run short");
  const test::DeviceArray<unsigned> value;
  append(value.data(), 0);
  const test::Stream stream = test::makeStream();
  const test::Graph graph = test::makeGraph();
  // Their arguments need more room than earlier graphs have left.
  constexpr unsigned kKernels = 50'000;
  for (unsigned i = 0; i < kKernels; ++i)
    test::addKernel(graph, {}, test::appendDigit, value.data(), 1);

  const Pool pool = makeKeepingPool();
  void* most = allocate(pool, freeBytes() - 64 * kMiB, stream);
  std::vector<test::Owned<void*, hipFree>> rest;
  for (size_t bytes = 32 * kMiB; bytes >= 4096; bytes /= 2) {
    while (hipMalloc(rest.emplace_back().out(), bytes) == hipSuccess) continue;
  }
  std::ignore = hipGetLastError();
  REQUIRE_OK(hipFree(most));

  const test::Exec exec = test::instantiate(graph);
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  // Without a large BAR the arguments lie on the host.
  CHECK((gauge(pool, hipMemPoolAttrReservedMemCurrent) == 0) == (properties.isLargeBar != 0));
}
