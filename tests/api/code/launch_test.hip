// Kernels and variables that are compiled into the program.

#include <dlfcn.h>
#include <hip/hip_ext.h>

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>
#include <thread>

#include "output.hpp"
#include "support.hpp"

namespace {

using test::DeviceArray;
using Ints = std::vector<int>;

__device__ int counters[4] = {1, 2, 3, 4};
__constant__ int factor = 10;
__managed__ int managed = 42;

__global__ void store(int* to, int value) { *to = value; }

__global__ void __launch_bounds__(64) storeInSmallBlocks(int* to) { *to = 1; }

__global__ void useVariables(int* to) { *to = ++counters[2] * factor + managed++; }

__global__ void leakAddress(int** to) { *to = &counters[1]; }

struct Padded {
  char small;
  double large;
  short last;
};

struct alignas(64) Aligned {
  int value;
};

__global__ void spread(char a, Padded b, short c, Aligned d, bool e, double* to, float3 f) {
  const double values[] = {double(a), double(b.small), b.large,   double(b.last),
                           double(c), double(d.value), double(e), f.z};
  for (const double value : values) *to++ = value;
}

template <int kCount>
struct Many {
  int values[kCount];
};

template <int kCount>
__global__ void copyMany(int* to, Many<kCount> many) {
  for (unsigned i = threadIdx.x; i < kCount; i += blockDim.x) to[i] = many.values[i];
}

template <int kCount>
void checkManyArguments() {
  Many<kCount> many{};
  std::iota(std::begin(many.values), std::end(many.values), 1);
  const DeviceArray<int> result(kCount);
  copyMany<<<1, 64>>>(result.data(), many);
  CHECK(result.read() == Ints(std::begin(many.values), std::end(many.values)));
}

__global__ void numberItems(int* to) {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const unsigned item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const unsigned index = block * blockDim.x * blockDim.y * blockDim.z + item;
  to[index] = static_cast<int>(index);
}

__global__ void reverseThroughLds(int* values, int count) {
  __shared__ int offsets[64];
  extern __shared__ int staged[];
  offsets[threadIdx.x] = 1000;
  for (int i = static_cast<int>(threadIdx.x); i < count; i += 64) staged[i] = values[i];
  __syncthreads();
  for (int i = static_cast<int>(threadIdx.x); i < count; i += 64) {
    values[i] = staged[count - 1 - i] + offsets[63 - threadIdx.x];
  }
}

__global__ void pickFromScratch(int* to, int index) {
  volatile int values[300];
  for (int i = 0; i < 300; ++i) values[i] = i * static_cast<int>(threadIdx.x);
  to[threadIdx.x] = values[index];
}

__device__ __attribute__((noinline)) int sumDownFrom(int n) {
  const volatile int kept = n;
  return n == 0 ? 0 : sumDownFrom(n - 1) + kept;
}

__global__ void recurse(int* to, int depth) {
  to[threadIdx.x] = sumDownFrom(depth + static_cast<int>(threadIdx.x));
}

__global__ void print(int* lengths) {
  lengths[threadIdx.x] = printf(
      "%u: %s %5.2f %ld\n", threadIdx.x,
      "a string that is too long for the seven words of one packet, by far", 1.5, -(1L << 40));
}

// What assert() calls, unless NDEBUG is defined.
__global__ void failAssertion() { __assert_fail("1 + 1 == 3", "sums.hip", 12, "add"); }

__global__ void allocate(int** blocks, int count) {
  int* block = static_cast<int*>(malloc(count * sizeof(int)));
  block[0] = block[count - 1] = static_cast<int>(threadIdx.x) + 1;
  blocks[threadIdx.x] = block;
}

__global__ void readAndFree(int** blocks, int count, int* to) {
  to[threadIdx.x] = blocks[threadIdx.x][0] + blocks[threadIdx.x][count - 1];
  free(blocks[threadIdx.x]);
}

template <class Kernel>
const void* stubOf(Kernel* kernel) {
  return reinterpret_cast<const void*>(kernel);
}

int attribute(hipDeviceAttribute_t which) {
  int value = 0;
  REQUIRE_OK(hipDeviceGetAttribute(&value, which, 0));
  return value;
}

Ints countingTo(size_t count) {
  Ints values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST_CASE("arguments of every size and alignment arrive") {
  const DeviceArray<double> result(8);
  spread<<<1, 1>>>(1, {2, 3.5, 4}, 5, {6}, true, result.data(), {0, 0, 8});
  CHECK(result.read() == std::vector<double>{1, 2, 3.5, 4, 5, 6, 1, 8});
}

TEST_CASE("4 KiB of arguments arrive") { checkManyArguments<1022>(); }

TEST_CASE("more than 4 KiB of arguments arrive") { checkManyArguments<2000>(); }

TEST_CASE("every work-item of a grid runs") {
  const auto [grid, block] = GENERATE(table<dim3, dim3>({{dim3(3, 4, 5), dim3(7, 3, 2)},
                                                         {dim3(1, 65'536, 1), dim3(1)},
                                                         {dim3(1, 1, 65'536), dim3(1)},
                                                         {dim3(2), dim3(1024)}}));
  const size_t count = size_t{grid.x} * grid.y * grid.z * block.x * block.y * block.z;
  const DeviceArray<int> result(count);
  numberItems<<<grid, block>>>(result.data());
  REQUIRE_OK(hipExtGetLastError());
  CHECK((result.read() == countingTo(count)));
}

TEST_CASE("dynamic shared memory lies beside static, up to the limit") {
  const int limit = attribute(hipDeviceAttributeMaxSharedMemoryPerBlock) - 64 * 4;
  Ints expected = countingTo(limit / 4);
  const DeviceArray<int> values(expected);
  reverseThroughLds<<<1, 64, limit>>>(values.data(), limit / 4);
  std::ranges::reverse(expected);
  for (int& value : expected) value += 1000;
  CHECK((values.read() == expected));

  test::skipOnStock("leaves static shared memory out of its check");
  reverseThroughLds<<<1, 64, limit + 1>>>(values.data(), 1);
  CHECK(hipGetLastError() == hipErrorInvalidValue);
}

TEST_CASE("kernels have scratch memory and a stack") {
  const DeviceArray<int> result(3);
  pickFromScratch<<<1, 3>>>(result.data(), 299);
  CHECK(result.read() == Ints{0, 299, 598});

  size_t usual = 0;
  REQUIRE_OK(hipDeviceGetLimit(&usual, hipLimitStackSize));
  REQUIRE_OK(hipDeviceSetLimit(hipLimitStackSize, 8192));
  recurse<<<1, 3>>>(result.data(), 100);
  CHECK(result.read() == Ints{5050, 5151, 5253});
  REQUIRE_OK(hipDeviceSetLimit(hipLimitStackSize, usual));
}

TEST_CASE("a launch may stand among the arguments of another") {
  const DeviceArray<int> result(4);
  numberItems<<<1, 3>>>((store<<<1, 1>>>(result.data() + 3, 9), result.data()));
  CHECK(result.read() == Ints{0, 1, 2, 9});
}

TEST_CASE("a launch can be set up argument by argument") {
  const DeviceArray<int> result;
  int* to = result.data();
  const int value = 77;
  REQUIRE_OK(hipConfigureCall(1, 1));
  REQUIRE_OK(hipSetupArgument(static_cast<void*>(&to), sizeof to, 0));
  REQUIRE_OK(hipSetupArgument(&value, sizeof value, sizeof to));
  REQUIRE_OK(hipLaunchByPtr(stubOf(store)));
  CHECK(result.read() == Ints{77});

  test::skipOnStock("pops an empty stack");
  CHECK(hipLaunchByPtr(stubOf(store)) == hipErrorMissingConfiguration);
}

TEST_CASE("a launch records its start and stop events") {
  const DeviceArray<int> result;
  const test::Stream stream = test::makeStream();
  const test::Event start = test::makeEvent();
  const test::Event stop = test::makeEvent();
  test::Gate gate(stream);
  hipExtLaunchKernelGGL(store, 1, 1, 0, stream, start, stop, 0, result.data(), 3);
  CHECK(hipEventQuery(stop) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipEventSynchronize(stop));
  CHECK(result.read() == Ints{3});
  float milliseconds = -1;
  REQUIRE_OK(hipEventElapsedTime(&milliseconds, start, stop));
  CHECK(milliseconds >= 0);
}

// Stock 7.2 takes any address that is no kernel's for a function handle, and crashes.
bool knowsWhatIsNoKernel() { return HIP_VERSION_MAJOR < 7 || !test::runsOnStock(); }

TEST_CASE("a bad launch is refused and runs nothing") {
  const DeviceArray<int> result;
  int* to = result.data();
  int value = 1;
  void* arguments[] = {static_cast<void*>(&to), &value};
  const auto launch = [&](const void* kernel, dim3 grid, dim3 block, size_t shared = 0) {
    return hipLaunchKernel(kernel, grid, block, arguments, shared, nullptr);
  };
  CHECK(launch(nullptr, 1, 1) == hipErrorInvalidDeviceFunction);
  if (knowsWhatIsNoKernel()) CHECK(launch(&value, 1, 1) == hipErrorInvalidDeviceFunction);
  CHECK(launch(stubOf(store), 1 << 23, 512) == hipErrorInvalidConfiguration);
  CHECK(launch(stubOf(store), 1, 1, 1 << 20) == hipErrorInvalidValue);
  CHECK(launch(stubOf(storeInSmallBlocks), 1, 65) == hipErrorLaunchFailure);
  CHECK(hipLaunchKernel(stubOf(store), 1, 1, nullptr, 0, nullptr) == hipErrorInvalidValue);
  CHECK(hipLaunchCooperativeKernel(stubOf(store), 1 << 20, 64, arguments, 0, nullptr) ==
        hipErrorCooperativeLaunchTooLarge);
  CHECK(result.read() == Ints{0});

  test::skipOnStock("6.3 has other codes than hip-tests for these, and lets sizes wrap around");
  const auto empty = HIP_VERSION_MAJOR >= 7 ? hipErrorInvalidConfiguration : hipErrorInvalidValue;
  CHECK(launch(stubOf(store), {1, 0, 1}, 1) == empty);
  CHECK(launch(stubOf(store), 1, {1, 1, 0}) == empty);
  CHECK(launch(stubOf(store), 1, {32, 32, 2}) == hipErrorInvalidConfiguration);
  CHECK(launch(stubOf(store), 1, {1 << 16, 1 << 16, 1}) == hipErrorInvalidConfiguration);
  CHECK(launch(stubOf(store), 1, 1, size_t{1} << 32) == hipErrorInvalidValue);
  arguments[1] = nullptr;
  CHECK(launch(stubOf(store), 1, 1) == hipErrorInvalidValue);
  CHECK(result.read() == Ints{0});
}

TEST_CASE("each GPU has its own variables, and all share the managed ones") {
  test::requireGpus(2);
  CHECK(managed == 42);
  for (const int gpu : {1, 0}) {
    REQUIRE_OK(hipSetDevice(gpu));
    const int expected = 4 * (gpu + 2) + managed;
    const int newFactor = gpu + 2;
    REQUIRE_OK(hipMemcpyToSymbol(factor, &newFactor, sizeof newFactor));
    const DeviceArray<int> result;
    useVariables<<<1, 1>>>(result.data());
    CHECK(result.read() == Ints{expected});

    void* address = nullptr;
    size_t size = 0;
    REQUIRE_OK(hipGetSymbolAddress(&address, counters));
    REQUIRE_OK(hipGetSymbolSize(&size, counters));
    Ints values(size / sizeof(int));
    REQUIRE_OK(hipMemcpy(values.data(), address, size, hipMemcpyDefault));
    CHECK(values == Ints{1, 2, 4, 4});
    CHECK(hipGetSymbolAddress(&address, static_cast<void*>(&size)) == hipErrorInvalidSymbol);
  }
  CHECK(managed == 44);
}

TEST_CASE("a variable's address from a kernel is device memory") {
  const DeviceArray<int*> address;
  leakAddress<<<1, 1>>>(address.data());
  int value = 0;
  REQUIRE_OK(hipMemcpy(&value, address.read()[0], sizeof value, hipMemcpyDeviceToHost));
  CHECK(value == 2);
}

TEST_CASE("a kernel runs on the GPU of its stream") {
  if (HIP_VERSION_MAJOR >= 7) test::skipOnStock("7.2 runs none in another GPU's stream");
  test::requireGpus(2);
  REQUIRE_OK(hipSetDevice(1));
  const test::Stream stream = test::makeStream();
  const DeviceArray<int> result;
  REQUIRE_OK(hipSetDevice(0));
  store<<<1, 1, 0, stream>>>(result.data(), 6);
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(result.read() == Ints{6});
}

TEST_CASE("threads use kernels for the first time at once") {
  const DeviceArray<int> result(16);
  [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
    const std::jthread threads[] = {std::jthread([&] {
      copyMany<kIndex + 1><<<1, 1>>>(result.data() + size_t{4} * kIndex, {{kIndex + 1}});
    })...};
  }(std::make_integer_sequence<int, 4>());
  CHECK(result.read() == Ints{1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0});
}

TEST_CASE("attributes and occupancy follow the kernel's resources") {
  hipFuncAttributes attributes{};
  REQUIRE_OK(hipFuncGetAttributes(&attributes, stubOf(storeInSmallBlocks)));
  CHECK(attributes.maxThreadsPerBlock == 64);
  REQUIRE_OK(hipFuncGetAttributes(&attributes, stubOf(pickFromScratch)));
  CHECK(attributes.localSizeBytes >= 1200);

  const void* kernel = stubOf(reverseThroughLds);
  const int lds = attribute(hipDeviceAttributeMaxSharedMemoryPerBlock);
  const auto limit = hipFuncAttributeMaxDynamicSharedMemorySize;
  REQUIRE_OK(hipFuncSetAttribute(kernel, limit, lds - 256));
  REQUIRE_OK(hipFuncGetAttributes(&attributes, kernel));
  CHECK(attributes.sharedSizeBytes == 256);
  CHECK(attributes.maxDynamicSharedSizeBytes == lds - 256);

  int blocks = 0;
  int blockSize = 0;
  REQUIRE_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 64, lds / 4 - 256));
  CHECK(blocks == 4);
  if (attribute(hipDeviceAttributeWarpSize) == 32) {
    test::skipOnStock("counts one compute unit of a workgroup processor");
  }
  REQUIRE_OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, stubOf(store), 256, 0));
  CHECK(blocks == attribute(hipDeviceAttributeMaxThreadsPerMultiProcessor) / 256);
  REQUIRE_OK(hipOccupancyMaxPotentialBlockSize(&blocks, &blockSize, kernel, lds / 2, 128));
  CHECK(blockSize == 128);
  CHECK(blocks == attribute(hipDeviceAttributeMultiprocessorCount));

  test::skipOnStock("6.3 does not check the value");
  CHECK(hipFuncSetAttribute(kernel, limit, lds) == hipErrorInvalidValue);
}

TEST_CASE("a stub has a function handle, and both have its name") {
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipGetFuncBySymbol(&function, stubOf(store)));
  const std::string name = hipKernelNameRef(function);
  CHECK(name.find("5storeEPii") != std::string::npos);
  CHECK(hipKernelNameRefByPtr(stubOf(store), nullptr) == name);

  const DeviceArray<int> result;
  const test::KernelParams launch(store, result.data(), 8);
  REQUIRE_OK(hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr,
                                   launch.params.kernelParams, nullptr));
  CHECK(result.read() == Ints{8});
}

TEST_CASE("printf's text is out when the kernel has finished") {
  const DeviceArray<int> lengths(2);
  const std::string output = test::outputOf(stdout, [&] {
    print<<<1, 2>>>(lengths.data());
    std::ignore = hipDeviceSynchronize();
  });
  const std::string rest =
      ": a string that is too long for the seven words of one packet, by far  1.50 "
      "-1099511627776\n";
  CHECK(output == "0" + rest + "1" + rest);
  CHECK(lengths.read() == Ints(2, static_cast<int>(rest.size()) + 1));
}

// A fault lasts as long as the process, so this runs in one of its own.
TEST_CASE("a failed assertion", "[.]") {
  hipError_t result = hipSuccess;
  const std::string output = test::outputOf(stderr, [&] {
    failAssertion<<<1, 1>>>();
    result = hipDeviceSynchronize();
  });
  CHECK(result != hipSuccess);
  CHECK(output.find("sums.hip:12: add: Device-side assertion `1 + 1 == 3' failed") !=
        std::string::npos);
}

TEST_CASE("memory from device malloc lasts until a later kernel frees it") {
  const int count = GENERATE(4, 100'000);
  const DeviceArray<int*> blocks(3);
  const DeviceArray<int> result(3);
  allocate<<<1, 3>>>(blocks.data(), count);
  readAndFree<<<1, 3>>>(blocks.data(), count, result.data());
  CHECK(result.read() == Ints{2, 4, 6});
}

TEST_CASE("a library can be closed and opened again, and a graph outlives it") {
  const DeviceArray<int> value;
  int* to = value.data();
  void* arguments[] = {static_cast<void*>(&to)};
  const test::Graph graph = test::makeGraph();
  for (const int expected : {7, 14}) {
    void* library = dlopen(MODULES "plugin.so", RTLD_NOW);
    REQUIRE(library != nullptr);
    void* stub = reinterpret_cast<void* (*)()>(dlsym(library, "pluginKernel"))();
    REQUIRE_OK(hipLaunchKernel(stub, 1, 1, arguments, 0, nullptr));
    const hipKernelNodeParams params = {
        .blockDim = 1, .func = stub, .gridDim = 1, .kernelParams = arguments};
    hipGraphNode_t node = nullptr;
    if (expected == 7) REQUIRE_OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &params));
    if (test::runsOnStock()) REQUIRE_OK(hipDeviceSynchronize());  // It waits at one dlclose only.
    REQUIRE(dlclose(library) == 0);
    CHECK(value.read() == Ints{expected});
    if (knowsWhatIsNoKernel()) {
      CHECK(hipLaunchKernel(stub, 1, 1, arguments, 0, nullptr) == hipErrorInvalidDeviceFunction);
    }
  }
  test::skipOnStock("unloads code that a graph holds");
  test::launchAndWait(test::instantiate(graph));
  CHECK(value.read() == Ints{21});
}

}  // namespace
