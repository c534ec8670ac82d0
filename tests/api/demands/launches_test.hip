// What a launch costs the GPU besides its packets: fetches of arguments, fences and interrupts.

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <thread>

#include "demands.hpp"

using namespace test;

namespace {

__global__ void reportArguments(const void** where) {
#ifdef __HIP_DEVICE_COMPILE__
  *where = (const void*)__builtin_amdgcn_kernarg_segment_ptr();  // between address spaces
#else
  static_cast<void>(where);
#endif
}

bool isDeviceMemory(const void* address) {
  hsa_amd_pointer_info_t info = {.size = sizeof info};
  REQUIRE(hsa_amd_pointer_info(address, &info, nullptr, nullptr, nullptr) == HSA_STATUS_SUCCESS);
  hsa_device_type_t type{};
  REQUIRE(hsa_agent_get_info(info.agentOwner, HSA_AGENT_INFO_DEVICE, &type) == HSA_STATUS_SUCCESS);
  return type == HSA_DEVICE_TYPE_GPU;
}

__global__ void appendInput(unsigned* value, const unsigned* input, unsigned salt) {
  *value = withDigit(*value, *input + salt);
}

__global__ void setWord(unsigned* word, unsigned value) { *word = value; }

__global__ void announce(unsigned* word, unsigned value) {
  __hip_atomic_store(word, value, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

}  // namespace

TEST_CASE("eager arguments are in device memory on gfx942, or where the setting says",
          "[arguments][stock]") {
  hipDeviceProp_t properties{};
  REQUIRE_OK(hipGetDeviceProperties(&properties, 0));
  const std::string_view forced = settingOf("HIP_FORCE_DEV_KERNARG");
  const bool isGfx942 = std::string_view(properties.gcnArchName).starts_with("gfx942");
  const DeviceArray<const void*> where;
  reportArguments<<<1, 1>>>(where.data());
  CHECK(isDeviceMemory(where.read()[0]) == (forced.empty() ? isGfx942 : forced == "1"));
}

TEST_CASE("a launch acquires at system scope when its input can have changed, and only then") {
  skipOnStock(kOwnDemands);
  enum class Between : uint8_t { Nothing, Kernel, Wait, Edit, Copy, HostFunction };
  using enum Between;
  const Between between = GENERATE(Nothing, Kernel, Wait, Edit, Copy, HostFunction);
  CAPTURE(between);
  // The copy is large enough for an engine, whose writes pass the GPU's caches by.
  constexpr size_t kWords = size_t{16} * 1024;
  const HostArray<unsigned> onHost(1, hipHostMallocNonCoherent);
  const DeviceArray<unsigned> onGpu(kWords);
  const DeviceArray<unsigned> value;
  unsigned* input = between == Copy || between == Kernel ? onGpu.data() : onHost.data();
  const Graph graph = makeGraph();
  hipGraphNode_t node = addKernel(graph, {}, appendInput, value.data(), input, 1);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  appendDigit<<<1, 1, 0, stream>>>(value.data(), 0);  // It loads the code.
  REQUIRE_OK(hipStreamSynchronize(stream));

  // Each round but those of Nothing adds one to what the kernel appends.
  constexpr unsigned kRounds = 5;
  constexpr unsigned kLaunchesInRound = 3;
  const auto increment = [](void* word) { ++*static_cast<unsigned*>(word); };
  const HostArray<unsigned> sources(kWords + kRounds);
  std::iota(sources.data(), sources.data() + kRounds + 1, 0);
  const auto change = [&](unsigned round) {
    switch (between) {
      case Nothing: break;
      case Kernel: setWord<<<1, 1, 0, stream>>>(input, round); break;
      case Wait:
        REQUIRE_OK(hipStreamSynchronize(stream));
        increment(input);
        break;
      case Edit: {
        const KernelParams edit(appendInput, value.data(), input, 1 + round);
        REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &edit.params));
        break;
      }
      case Copy:
        REQUIRE_OK(hipMemcpyAsync(input, sources.data() + round, onGpu.bytes(),
                                  hipMemcpyHostToDevice, stream));
        break;
      case HostFunction: REQUIRE_OK(hipLaunchHostFunc(stream, increment, input)); break;
    }
  };
  unsigned expected = 0;
  const HipshotEmulatorCounters counts = countDuring([&] {
    for (unsigned round = 0; round <= kRounds; ++round) {
      if (round != 0) change(round);
      for (unsigned i = 0; i < kLaunchesInRound; ++i) {
        REQUIRE_OK(hipGraphLaunch(exec, stream));
        expected = withDigit(expected, between == Nothing ? 1 : 1 + round);
      }
    }
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(value.read()[0] == expected);
  // The very first launch follows a wait. An eager kernel also acquires when it begins a chunk of
  // arguments, which one of so few may do.
  if (between == Kernel) {
    CHECK(counts.systemAcquires <= 2);
  } else if (between == HostFunction) {
    // A function also tells the host of finished work when it starts, which may be at any launch.
    CHECK(counts.systemAcquires >= 1 + kRounds);
    CHECK(counts.systemAcquires <= 1 + 2 * kRounds);
  } else {
    CHECK(counts.systemAcquires == (between == Nothing ? 1 : 1 + kRounds));
  }
}

TEST_CASE("an eager wait for a value costs no interrupt") {
  skipOnStock(kOwnDemands);
  const HostArray<unsigned> awaited;
  const HostArray<unsigned> passed;
  const Stream stream = makeStream();
  const auto lastPassed = [&] { return __atomic_load_n(passed.data(), __ATOMIC_ACQUIRE); };
  // The host polls, since its own waits may ask for interrupts.
  const auto waitOnce = [&](unsigned round) {
    REQUIRE_OK(hipStreamWaitValue32(stream, awaited.data(), round, hipStreamWaitValueEq));
    announce<<<1, 1, 0, stream>>>(passed.data(), round);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    CHECK(lastPassed() == round - 1);
    __atomic_store_n(awaited.data(), round, __ATOMIC_RELEASE);
    while (lastPassed() != round) std::this_thread::yield();
  };
  waitOnce(1);  // ROCr interrupts as it loads code.
  const HipshotEmulatorCounters counts = countDuring([&] {
    for (unsigned round = 2; round <= 11; ++round) waitOnce(round);
  });
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(counts.interrupts == 0);
  // The waits are kernels too. The very last kernel may not have been counted yet.
  CHECK(dispatchesOf(counts) >= 19);
}
