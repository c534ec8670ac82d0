#include <dlfcn.h>
#include <hip/hiprtc.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <thread>

#include "own_symbol.hpp"
#include "support.hpp"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"  // The context API is.

namespace {

int currentDevice() {
  int ordinal = -1;
  REQUIRE_OK(hipGetDevice(&ordinal));
  return ordinal;
}

int deviceCount() {
  int count = 0;
  REQUIRE_OK(hipGetDeviceCount(&count));
  return count;
}

template <class Function>
Function* exported(const char* name) {
  void* address = nullptr;
  REQUIRE_OK(hipGetProcAddress(name, &address, 604, 0, nullptr));
  return reinterpret_cast<Function*>(address);
}

}  // namespace

// CMake runs it by name, with every GPU hidden or with no driver.
TEST_CASE("without a GPU", "[.]") {
  int count = -1;
  CHECK(hipGetDeviceCount(&count) == hipErrorNoDevice);
  CHECK(count == 0);
  void* memory = nullptr;
  CHECK(hipMalloc(&memory, 1) == hipErrorNoDevice);
  CHECK(hipSetDevice(0) == hipErrorNoDevice);
  CHECK(hipStreamSynchronize(nullptr) == hipErrorNoDevice);
  CHECK(hipGetLastError() == hipErrorNoDevice);
  CHECK(hipGetErrorName(hipErrorNoDevice) == std::string("hipErrorNoDevice"));
  int version = 0;
  REQUIRE_OK(hipRuntimeGetVersion(&version));
  CHECK(version / 10'000'000 == HIP_VERSION_MAJOR);
}

TEST_CASE("each thread has a last error") {
  CHECK(hipSetDevice(-1) == hipErrorInvalidDevice);
  hipError_t elsewhere = hipErrorUnknown;
  std::thread([&] { elsewhere = hipPeekAtLastError(); }).join();
  CHECK(elsewhere == hipSuccess);
  CHECK(hipPeekAtLastError() == hipErrorInvalidDevice);
  CHECK(hipGetLastError() == hipErrorInvalidDevice);
  CHECK(hipGetLastError() == hipSuccess);

  CHECK(hipInit(1) == hipErrorInvalidValue);
  REQUIRE_OK(hipInit(0));
  CHECK(hipGetLastError() == (HIP_VERSION_MAJOR == 6 ? hipSuccess : hipErrorInvalidValue));
}

TEST_CASE("a call that is not supported says so") {
  hipArrayMapInfo mapping{};
  CHECK(hipMemMapArrayAsync(&mapping, 1, nullptr) == hipErrorNotSupported);
  CHECK(hipGetLastError() == hipErrorNotSupported);
}

TEST_CASE("each thread has its own current device") {
  test::requireGpus(2);
  REQUIRE_OK(hipSetDevice(1));
  CHECK(hipSetDevice(deviceCount()) == hipErrorInvalidDevice);
  CHECK(currentDevice() == 1);
  int elsewhere = -1;
  std::thread([&] { std::ignore = hipGetDevice(&elsewhere); }).join();
  CHECK(elsewhere == 0);
  REQUIRE_OK(hipSetDevice(0));
}

TEST_CASE("a GPU's names agree with its properties, and lead back to it") {
  for (int gpu = 0; gpu < deviceCount(); ++gpu) {
    hipDeviceProp_t properties{};
    REQUIRE_OK(hipGetDeviceProperties(&properties, gpu));
    std::array<char, 256> text{};
    REQUIRE_OK(hipDeviceGetName(text.data(), 4, gpu));
    CHECK(text.data() == std::string(properties.name).substr(0, 3));
    hipUUID uuid{};
    REQUIRE_OK(hipDeviceGetUuid(&uuid, gpu));
    CHECK(std::to_array(uuid.bytes) == std::to_array(properties.uuid.bytes));
    size_t bytes = 0;
    REQUIRE_OK(hipDeviceTotalMem(&bytes, gpu));
    CHECK(bytes == properties.totalGlobalMem);

    CHECK(hipDeviceGetPCIBusId(text.data(), 12, gpu) == hipErrorInvalidValue);
    REQUIRE_OK(hipDeviceGetPCIBusId(text.data(), 13, gpu));
    int found = -1;
    REQUIRE_OK(hipDeviceGetByPCIBusId(&found, text.data()));
    CHECK(found == gpu);
  }
  int found = -1;
  CHECK(hipDeviceGetByPCIBusId(&found, "ffff:ff:1f.7") == hipErrorInvalidValue);
  CHECK(hipDeviceGetByPCIBusId(&found, "the first") == hipErrorInvalidValue);
}

TEST_CASE("hipChooseDevice finds a GPU that has what is wished for") {
  hipDeviceProp_t wishes{};
  REQUIRE_OK(hipGetDeviceProperties(&wishes, deviceCount() - 1));
  int chosen = -1;
  REQUIRE_OK(hipChooseDevice(&chosen, &wishes));
  hipDeviceProp_t has{};
  REQUIRE_OK(hipGetDeviceProperties(&has, chosen));
  CHECK(has.totalGlobalMem >= wishes.totalGlobalMem);
  CHECK(hipChooseDevice(&chosen, nullptr) == hipErrorInvalidValue);
}

TEST_CASE("limits and flags keep good values and refuse bad ones") {
  size_t stack = 0;
  REQUIRE_OK(hipDeviceSetLimit(hipLimitStackSize, 2048));
  CHECK(hipDeviceSetLimit(hipLimitStackSize, size_t{1} << 32) == hipErrorInvalidValue);
  REQUIRE_OK(hipDeviceGetLimit(&stack, hipLimitStackSize));
  CHECK(stack == 2048);
  REQUIRE_OK(hipDeviceSetLimit(hipLimitStackSize, 1024));
  CHECK(hipDeviceSetLimit(hipLimitMallocHeapSize, SIZE_MAX) == hipErrorInvalidValue);

  unsigned flags = 0;
  REQUIRE_OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync | hipDeviceMapHost));
  CHECK(hipSetDeviceFlags(hipDeviceScheduleSpin | hipDeviceScheduleYield) == hipErrorInvalidValue);
  CHECK(hipSetDeviceFlags(0x100) == hipErrorInvalidValue);
  REQUIRE_OK(hipGetDeviceFlags(&flags));
  CHECK(flags == hipDeviceScheduleBlockingSync);
  REQUIRE_OK(hipSetDeviceFlags(hipDeviceScheduleSpin));
}

TEST_CASE("a context selects its GPU") {
  test::requireGpus(2);
  hipCtx_t second = nullptr;
  REQUIRE_OK(hipDevicePrimaryCtxRetain(&second, 1));
  REQUIRE_OK(hipCtxPushCurrent(second));
  CHECK(currentDevice() == 1);
  hipCtx_t popped = nullptr;
  REQUIRE_OK(hipCtxPopCurrent(&popped));
  CHECK(popped == second);
  CHECK(hipCtxPopCurrent(&popped) == hipErrorInvalidContext);
  const int afterwards = currentDevice();
  REQUIRE_OK(hipSetDevice(0));

  test::skipOnStock("stays on the GPU of a popped context, and follows any pointer");
  CHECK(afterwards == 0);
  CHECK(hipCtxPushCurrent(reinterpret_cast<hipCtx_t>(&popped)) == hipErrorInvalidContext);
}

TEST_CASE("the calls on contexts act on their GPUs") {
  test::requireGpus(2);
  test::skipOnStock("these calls do nothing");
  hipCtx_t second = nullptr;
  REQUIRE_OK(hipDevicePrimaryCtxRetain(&second, 1));
  REQUIRE_OK(hipCtxEnablePeerAccess(second, 0));
  CHECK(hipDeviceEnablePeerAccess(1, 0) == hipErrorPeerAccessAlreadyEnabled);
  REQUIRE_OK(hipCtxDisablePeerAccess(second));
  CHECK(hipCtxDisablePeerAccess(second) == hipErrorPeerAccessNotEnabled);

  const test::DeviceArray<int> kept(std::vector{7});
  void* lost = nullptr;
  REQUIRE_OK(hipSetDevice(1));
  REQUIRE_OK(hipMalloc(&lost, 4));
  REQUIRE_OK(hipSetDevice(0));
  REQUIRE_OK(hipDevicePrimaryCtxReset(1));
  CHECK(currentDevice() == 0);
  CHECK(hipFree(lost) == hipErrorInvalidValue);
  CHECK(kept.read()[0] == 7);
  CHECK(hipDevicePrimaryCtxReset(-1) == hipErrorInvalidDevice);
}

TEST_CASE("hipGetProcAddress gives the runtime's own entry points") {
  CHECK(exported<void>("hipStreamCreate") == test::ownSymbol("hipStreamCreate"));
  CHECK(exported<void>("hipGetDeviceProperties") == test::ownSymbol("hipGetDevicePropertiesR0600"));
  void* address = nullptr;
  auto status = HIP_GET_PROC_ADDRESS_SUCCESS;
  REQUIRE_OK(hipGetProcAddress("hipGetDeviceProperties", &address, 500, 0, &status));
  CHECK(address == test::ownSymbol("hipGetDeviceProperties"));
  CHECK(hipGetProcAddress("hipNoSuchCall", &address, 604, 0, &status) == hipErrorInvalidValue);
  CHECK(status == HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

#if HIP_VERSION_MAJOR == 6
TEST_CASE("halves convert exactly to floats, which round to the nearest even half") {
  const auto widen = exported<float(uint16_t)>("__gnu_h2f_ieee");
  const auto narrow = exported<uint16_t(float)>("__gnu_f2h_ieee");
  constexpr uint16_t kInfinity = 0x7c00;
  int wrong = 0;
  for (uint16_t half = 0; half < kInfinity; ++half) {
    const int exponent = half >> 10;
    const float step = std::ldexp(1.0F, std::max(exponent, 1) - 25);
    const float value = step * static_cast<float>((half & 0x3ff) | (exponent != 0 ? 0x400 : 0));
    const float tie = value + step / 2;
    wrong += widen(half) != value || widen(half | 0x8000) != -value ||
             narrow(-value) != (half | 0x8000) || narrow(std::nextafter(tie, 0.0F)) != half ||
             narrow(tie) != half + (half & 1) || narrow(std::nextafter(tie, INFINITY)) != half + 1;
  }
  CHECK(wrong == 0);
  CHECK(widen(kInfinity) == INFINITY);
  CHECK(narrow(INFINITY) == kInfinity);
  CHECK(std::isnan(widen(narrow(NAN))));
}

TEST_CASE("the runtime's hiprtc entry points reach the compiler") {
  hiprtcProgram program = nullptr;
  REQUIRE(hiprtcCreateProgram(&program, "#error from the source", "bad.hip", 0, nullptr, nullptr) ==
          HIPRTC_SUCCESS);
  const char* target = "--offload-arch=gfx90a";
  CHECK(hiprtcCompileProgram(program, 1, &target) == HIPRTC_ERROR_COMPILATION);
  size_t size = 0;
  REQUIRE(hiprtcGetProgramLogSize(program, &size) == HIPRTC_SUCCESS);
  std::string log(size, ' ');
  REQUIRE(hiprtcGetProgramLog(program, log.data()) == HIPRTC_SUCCESS);
  CHECK(log.find("from the source") != std::string::npos);
  CHECK(hiprtcDestroyProgram(&program) == HIPRTC_SUCCESS);
}
#endif
