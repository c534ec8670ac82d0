// Pools, virtual memory, and memory shared with another process.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <numeric>
#include <string>

#include "support.hpp"

namespace {

using Pool = test::Owned<hipMemPool_t, hipMemPoolDestroy>;
using Physical = test::Owned<hipMemGenericAllocationHandle_t, hipMemRelease>;
using Words = std::vector<unsigned>;

constexpr size_t kMiB = size_t{1} << 20;
constexpr auto kDescriptor = hipMemHandleTypePosixFileDescriptor;

Words read(const void* address, size_t count) {
  Words words(count);
  REQUIRE_OK(hipMemcpy(words.data(), address, count * sizeof(unsigned), hipMemcpyDefault));
  return words;
}

void write(void* address, const Words& words) {
  REQUIRE_OK(hipMemcpy(address, words.data(), words.size() * sizeof(unsigned), hipMemcpyDefault));
  REQUIRE_OK(hipDeviceSynchronize());
}

void append(void* address, unsigned digit) {
  test::appendDigit<<<1, 1>>>(static_cast<unsigned*>(address), digit);
  REQUIRE_OK(hipDeviceSynchronize());
}

size_t freeBytes() {
  size_t free = 0;
  size_t total = 0;
  REQUIRE_OK(hipMemGetInfo(&free, &total));
  return free;
}

hipMemAccessDesc accessFor(int device) {
  return {{hipMemLocationTypeDevice, device}, hipMemAccessFlagsProtReadWrite};
}

Pool makePool(size_t maxSize = 0, hipMemAllocationHandleType type = hipMemHandleTypeNone) {
  hipMemPoolProps properties{};
  properties.allocType = hipMemAllocationTypePinned;
  properties.handleTypes = type;
  properties.location = {hipMemLocationTypeDevice, 0};
  properties.maxSize = maxSize;
  Pool pool;
  REQUIRE_OK(hipMemPoolCreate(pool.out(), &properties));
  return pool;
}

void* allocate(hipMemPool_t pool, size_t bytes, hipStream_t stream) {
  void* memory = nullptr;
  REQUIRE_OK(hipMallocFromPoolAsync(&memory, bytes, pool, stream));
  return memory;
}

uint64_t gauge(hipMemPool_t pool, hipMemPoolAttr attribute) {
  uint64_t value = 0;
  REQUIRE_OK(hipMemPoolGetAttribute(pool, attribute, &value));
  return value;
}

Physical makePhysical(size_t bytes) {
  hipMemAllocationProp properties{};
  properties.type = hipMemAllocationTypePinned;
  properties.requestedHandleType = kDescriptor;
  properties.location = {hipMemLocationTypeDevice, 0};
  Physical memory;
  REQUIRE_OK(hipMemCreate(memory.out(), bytes, &properties, 0));
  return memory;
}

char* reserve(size_t bytes) {
  void* address = nullptr;
  REQUIRE_OK(hipMemAddressReserve(&address, bytes, 0, nullptr, 0));
  return static_cast<char*>(address);
}

void mapWithAccess(void* address, size_t bytes, hipMemGenericAllocationHandle_t memory) {
  REQUIRE_OK(hipMemMap(address, bytes, 0, memory, 0));
  const hipMemAccessDesc access = accessFor(0);
  REQUIRE_OK(hipMemSetAccess(address, bytes, &access, 1));
}

// What a child process finds on its standard input.
struct Shared {
  hipIpcMemHandle_t memory;
  hipMemPoolPtrExportData pooled;
  hipIpcEventHandle_t event;
  int descriptor;
};

// Runs a hidden case of this program in another process, and returns its wait status.
int runChild(std::string name, const Shared& shared = {}) {
  const int input = memfd_create("shared", 0);
  REQUIRE(pwrite(input, &shared, sizeof shared, 0) == sizeof shared);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, shared.descriptor, shared.descriptor);
  std::string program = "/proc/self/exe";
  const std::array<char*, 3> arguments = {program.data(), name.data()};
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(input);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

Shared fromParent() {
  Shared shared{};
  REQUIRE(pread(STDIN_FILENO, &shared, sizeof shared, 0) == sizeof shared);
  return shared;
}

}  // namespace

TEST_CASE("a pool counts its memory, keeps what its threshold says, and trims") {
  const Pool pool = makePool();
  const test::Stream stream = test::makeStream();
  uint64_t threshold = UINT64_MAX;
  REQUIRE_OK(hipMemPoolSetAttribute(pool, hipMemPoolAttrReleaseThreshold, &threshold));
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
  // A kept block would pass.
  CHECK(hipStreamAttachMemAsync(nullptr, memory, 0, hipMemAttachGlobal) == hipErrorInvalidValue);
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

TEST_CASE("opens memory", "[.child]") {
  void* memory = nullptr;
  REQUIRE_OK(hipIpcOpenMemHandle(&memory, fromParent().memory, hipIpcMemLazyEnablePeerAccess));
  CHECK(read(memory, 2) == Words{1, 2});
  append(memory, 9);
  REQUIRE_OK(hipIpcCloseMemHandle(memory));
}

TEST_CASE("another process reads and writes an allocation") {
  const test::DeviceArray<unsigned> neighbour(Words{8});
  const test::DeviceArray<unsigned> memory(Words{1, 2});
  REQUIRE_OK(hipDeviceSynchronize());
  Shared shared{};
  REQUIRE_OK(hipIpcGetMemHandle(&shared.memory, memory.data()));
  CHECK(runChild("opens memory", shared) == 0);
  CHECK(memory.read() == Words{test::withDigit(1, 9), 2});
  CHECK(neighbour.read() == Words{8});
}

TEST_CASE("waits for an event", "[.child]") {
  const Shared shared = fromParent();
  void* memory = nullptr;
  REQUIRE_OK(hipIpcOpenMemHandle(&memory, shared.memory, hipIpcMemLazyEnablePeerAccess));
  test::Event event;
  REQUIRE_OK(hipIpcOpenEventHandle(event.out(), shared.event));
  const test::Stream stream = test::makeStream();
  REQUIRE_OK(hipStreamWaitEvent(stream, event, 0));
  test::appendDigit<<<1, 1, 0, stream>>>(static_cast<unsigned*>(memory), 2);
  CHECK(hipEventQuery(event) == hipErrorNotReady);
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(::write(shared.descriptor, "", 1) == 1);
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(hipEventQuery(event) == hipSuccess);
  REQUIRE_OK(hipIpcCloseMemHandle(memory));
}

TEST_CASE("another process's stream waits for an event") {
  test::skipOnStock("blocks here while a stream is held up");
  const test::DeviceArray<unsigned> memory;
  const test::Stream stream = test::makeStream();
  const test::Event event = test::makeEvent(hipEventInterprocess | hipEventDisableTiming);
  // The stream goes on when the child writes to the pipe, or when no one can any more.
  std::array<int, 2> pipeEnds{};
  REQUIRE(pipe2(pipeEnds.data(), O_CLOEXEC) == 0);
  const auto awaitChild = [](void* readEnd) {
    char byte = 0;
    std::ignore = ::read(*static_cast<int*>(readEnd), &byte, 1);
  };
  REQUIRE_OK(hipLaunchHostFunc(stream, awaitChild, pipeEnds.data()));
  test::appendDigit<<<1, 1, 0, stream>>>(memory.data(), 1);
  REQUIRE_OK(hipEventRecord(event, stream));

  Shared shared = {.descriptor = pipeEnds[1]};
  REQUIRE_OK(hipIpcGetMemHandle(&shared.memory, memory.data()));
  REQUIRE_OK(hipIpcGetEventHandle(&shared.event, event));
  CHECK(runChild("waits for an event", shared) == 0);
  close(pipeEnds[1]);
  REQUIRE_OK(hipEventSynchronize(event));
  close(pipeEnds[0]);
  CHECK(memory.read() == Words{test::withDigit(1, 2)});
}

TEST_CASE("imports a pool", "[.child]") {
  Shared shared = fromParent();
  Pool pool;
  REQUIRE_OK(hipMemPoolImportFromShareableHandle(
      pool.out(), reinterpret_cast<void*>(intptr_t{shared.descriptor}), kDescriptor, 0));
  void* memory = nullptr;
  REQUIRE_OK(hipMemPoolImportPointer(&memory, pool, &shared.pooled));
  append(memory, 8);
  REQUIRE_OK(hipFree(memory));
}

TEST_CASE("another process reads and writes a pool's block") {
  const Pool pool = makePool(0, kDescriptor);
  void* memory = allocate(pool, kMiB, nullptr);
  write(memory, {3});
  Shared shared{};
  REQUIRE_OK(hipMemPoolExportToShareableHandle(&shared.descriptor, pool, kDescriptor, 0));
  REQUIRE_OK(hipMemPoolExportPointer(&shared.pooled, memory));
  CHECK(runChild("imports a pool", shared) == 0);
  CHECK(read(memory, 1) == Words{test::withDigit(3, 8)});
  close(shared.descriptor);
  REQUIRE_OK(hipFree(memory));
}

TEST_CASE("imports physical memory", "[.child]") {
  Shared shared = fromParent();
  Physical memory;
  REQUIRE_OK(hipMemImportFromShareableHandle(memory.out(), &shared.descriptor, kDescriptor));
  char* range = reserve(kMiB);
  mapWithAccess(range, kMiB, memory);
  CHECK(read(range, 2) == Words{6, 7});
  REQUIRE_OK(hipMemUnmap(range, kMiB));
}

TEST_CASE("a descriptor keeps physical memory alive for another process") {
  Shared shared{};
  {
    const Physical memory = makePhysical(kMiB);
    char* range = reserve(kMiB);
    mapWithAccess(range, kMiB, memory);
    write(range, {6, 7});
    REQUIRE_OK(hipMemExportToShareableHandle(&shared.descriptor, memory, kDescriptor, 0));
    REQUIRE_OK(hipMemUnmap(range, kMiB));
    REQUIRE_OK(hipMemAddressFree(range, kMiB));
  }
  CHECK(runChild("imports physical memory", shared) == 0);
  close(shared.descriptor);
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

TEST_CASE("the host can address device memory only through a large BAR") {
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  const test::DeviceArray<unsigned> memory;
  // Where the program would fault, a system call fails.
  const int file = memfd_create("sink", MFD_CLOEXEC);
  const bool isReadable = pwrite(file, memory.data(), memory.bytes(), 0) > 0;
  close(file);
  CHECK(isReadable == (properties.isLargeBar != 0));
}

TEST_CASE("a range that is registered twice stays so until the second release") {
  test::skipOnStock("forgets it at the first");
  Words words = {1, 2};
  for (int i = 0; i < 2; ++i) REQUIRE_OK(hipHostRegister(words.data(), 8, 0));
  REQUIRE_OK(hipHostUnregister(words.data()));
  void* onDevice = nullptr;
  REQUIRE_OK(hipHostGetDevicePointer(&onDevice, words.data(), 0));
  append(onDevice, 3);
  CHECK(words == Words{test::withDigit(1, 3), 2});
  REQUIRE_OK(hipHostUnregister(words.data()));
  CHECK(hipHostUnregister(words.data()) == hipErrorHostMemoryNotRegistered);
}

TEST_CASE("a small box of pageable memory is read at once, behind a held stream") {
  test::skipOnStock("blocks here while a stream is held up");
  const test::Stream stream = test::makeStream();
  const test::DeviceArray<unsigned> target(4);
  Words source(12);  // 2 slices of 3 rows of 2
  std::iota(source.begin(), source.end(), 0);
  hipMemcpy3DParms box{};
  box.srcPtr = make_hipPitchedPtr(source.data(), 8, 8, 3);
  box.dstPtr = make_hipPitchedPtr(target.data(), 4, 4, 2);
  box.extent = make_hipExtent(4, 2, 2);
  box.kind = hipMemcpyHostToDevice;
  test::Gate gate(stream);
  REQUIRE_OK(hipMemcpy3DAsync(&box, stream));
  source.assign(source.size(), 99);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(target.read() == Words{0, 2, 6, 8});
}
