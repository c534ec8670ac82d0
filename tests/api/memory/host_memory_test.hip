// The host's memory as GPUs see it, and device memory as the host does.

#include <sys/mman.h>
#include <unistd.h>

#include <numeric>
#include <thread>

#include "memory_support.hpp"

using namespace test::memory;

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
  if (uploadsWait()) gate.open();
  REQUIRE_OK(hipMemcpy3DAsync(&box, stream));
  source.assign(source.size(), 99);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(target.read() == Words{0, 2, 6, 8});
}

TEST_CASE("a range cannot be registered twice") {
  test::skipOnStock("takes it, and forgets it at the first release");
  Words words = {1, 2};
  REQUIRE_OK(hipHostRegister(words.data(), 8, 0));
  CHECK(hipHostRegister(words.data(), 8, 0) == hipErrorHostMemoryAlreadyRegistered);
  void* onDevice = nullptr;
  REQUIRE_OK(hipHostGetDevicePointer(&onDevice, words.data(), 0));
  append(onDevice, 3);
  CHECK(words == Words{test::withDigit(1, 3), 2});
  REQUIRE_OK(hipHostUnregister(words.data()));
  CHECK(hipHostUnregister(words.data()) == hipErrorHostMemoryNotRegistered);
}

TEST_CASE("releasing host memory waits for the current GPU, whichever it was registered for") {
  test::requireGpus(2);
  test::skipOnStock("blocks here while a stream is held up");
  Words words = {1};
  REQUIRE_OK(hipHostRegister(words.data(), 4, hipHostRegisterPortable));
  REQUIRE_OK(hipSetDevice(1));
  {
    void* onDevice = nullptr;
    REQUIRE_OK(hipHostGetDevicePointer(&onDevice, words.data(), 0));
    const test::Stream stream = test::makeStream();
    test::Gate gate(stream);
    test::appendDigit<<<1, 1, 0, stream>>>(static_cast<unsigned*>(onDevice), 2);
    const std::jthread opener([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      gate.open();
    });
    REQUIRE_OK(hipHostUnregister(words.data()));
    CHECK(words == Words{test::withDigit(1, 2)});
  }
  REQUIRE_OK(hipSetDevice(0));
}
