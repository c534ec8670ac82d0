// Memory and events that are shared with another process.

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <string>

#include "memory_support.hpp"

using namespace test::memory;

namespace {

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
  // Stock takes the descriptor itself from ROCm 7 on, and before that a pointer to it.
  void* const handle = HIP_VERSION_MAJOR >= 7 ? reinterpret_cast<void*>(intptr_t{shared.descriptor})
                                              : &shared.descriptor;
  REQUIRE_OK(hipMemImportFromShareableHandle(memory.out(), handle, kDescriptor));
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

TEST_CASE("the handle of an inner pointer opens to the allocation's start") {
  Words words(kMiB);
  words[0] = 1;
  words[1] = 2;
  const test::DeviceArray<unsigned> memory(words);
  REQUIRE_OK(hipDeviceSynchronize());
  Shared shared{};
  REQUIRE_OK(hipIpcGetMemHandle(&shared.memory, memory.data() + kMiB / 4));
  CHECK(runChild("opens memory", shared) == 0);
  CHECK(read(memory.data(), 1) == Words{test::withDigit(1, 9)});
}

TEST_CASE("imports two blocks", "[.child]") {
  Shared shared = fromParent();
  Pool pool;
  REQUIRE_OK(hipMemPoolImportFromShareableHandle(pool.out(), &shared.descriptor, kDescriptor, 0));
  void* second = nullptr;
  void* third = nullptr;
  REQUIRE_OK(hipMemPoolImportPointer(&second, pool, &shared.pooled));
  REQUIRE_OK(hipIpcOpenMemHandle(&third, shared.memory, hipIpcMemLazyEnablePeerAccess));
  size_t bytes = 0;
  REQUIRE_OK(hipMemPtrGetInfo(second, &bytes));
  CHECK(bytes == 1000);
  append(second, 8);
  REQUIRE_OK(hipFree(second));
  append(third, 9);
  REQUIRE_OK(hipIpcCloseMemHandle(third));
}

TEST_CASE("blocks that share a segment are exported one by one") {
  test::skipOnStock("gives each block an allocation of its own");
  const Pool pool = makePool(0, kDescriptor);
  std::array<void*, 3> blocks{};
  for (void*& block : blocks) write(block = allocate(pool, 1000, nullptr), {3});
  Shared shared{};
  REQUIRE_OK(hipMemPoolExportToShareableHandle(&shared.descriptor, pool, kDescriptor, 0));
  REQUIRE_OK(hipMemPoolExportPointer(&shared.pooled, blocks[1]));
  REQUIRE_OK(hipIpcGetMemHandle(&shared.memory, blocks[2]));
  CHECK(runChild("imports two blocks", shared) == 0);
  close(shared.descriptor);
  CHECK(read(blocks[0], 1) == Words{3});
  CHECK(read(blocks[1], 1) == Words{test::withDigit(3, 8)});
  CHECK(read(blocks[2], 1) == Words{test::withDigit(3, 9)});
  for (void* block : blocks) REQUIRE_OK(hipFree(block));
}
