// Grids that meet at a barrier, on one GPU and across two.

#include <hip/hip_runtime.h>
// It needs the runtime's header first.
#include <hip/hip_cooperative_groups.h>
#include <hsa/hsa_ext_amd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>

#include "support.hpp"

namespace {

using test::DeviceArray;
using Values = std::vector<unsigned>;

constexpr unsigned kBlockSize = 128;

// Every block takes the value of the next one, and appends a digit.
__global__ void rotate(unsigned* values, unsigned digit) {
  const unsigned next = values[(blockIdx.x + 1) % gridDim.x];
  cooperative_groups::this_grid().sync();
  values[blockIdx.x] = test::withDigit(next, digit);
}

// The same for the work-items of all grids.
__global__ void rotateAcrossGpus(unsigned* values, unsigned digit) {
  auto all = cooperative_groups::this_multi_grid();
  const unsigned next = values[(all.thread_rank() + 1) % all.size()];
  all.sync();
  values[all.thread_rank()] = test::withDigit(next, digit + all.num_grids() + all.grid_rank());
}

__global__ void reportArguments([[maybe_unused]] const void** where) {
#ifdef __HIP_DEVICE_COMPILE__
  *where = (const void*)__builtin_amdgcn_kernarg_segment_ptr();  // between address spaces
#endif
}

Values counting(size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Values rotated(Values values, unsigned digit) {
  std::ranges::rotate(values, values.begin() + 1);
  for (unsigned& value : values) value = test::withDigit(value, digit);
  return values;
}

void launchRotation(const DeviceArray<unsigned>& values, unsigned digit, hipStream_t stream) {
  const test::KernelParams kernel(rotate, values.data(), digit);
  REQUIRE_OK(hipLaunchCooperativeKernel(kernel.params.func, values.bytes() / sizeof(unsigned),
                                        kBlockSize, kernel.params.kernelParams, 0, stream));
}

// Atomics on any other kind cross PCIe, which not every machine allows.
TEST_CASE("a grid's arguments, which hold its barrier, are in coarse-grained memory", "[barrier]") {
  const bool isNode = GENERATE(false, true);
  const DeviceArray<const void*> where;
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t node = test::addKernel(graph, {}, reportArguments, where.data());
  const hipKernelNodeAttrValue on = {.cooperative = 1};
  REQUIRE_OK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeCooperative, &on));
  const test::Exec exec = test::instantiate(graph);
  if (isNode) {
    test::launchAndWait(exec);
  } else {
    const test::KernelParams kernel(reportArguments, where.data());
    REQUIRE_OK(hipLaunchCooperativeKernel(kernel.params.func, 1, 1, kernel.params.kernelParams, 0,
                                          nullptr));
  }
  hsa_amd_pointer_info_t memory = {.size = sizeof memory};
  REQUIRE(hsa_amd_pointer_info(where.read()[0], &memory, nullptr, nullptr, nullptr) ==
          HSA_STATUS_SUCCESS);
  CHECK((memory.global_flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED) != 0);
}

TEST_CASE("cooperative grids of different sizes keep their places in two streams", "[barrier]") {
  const bool isHeldByHost = GENERATE(false, true);
  std::array expected = {counting(5), counting(3)};
  const std::array values = {DeviceArray(expected[0]), DeviceArray(expected[1])};
  const std::array streams = {test::makeStream(), test::makeStream()};
  for (unsigned digit = 1; digit < 6; ++digit) {
    if (isHeldByHost) REQUIRE_OK(hipLaunchHostFunc(streams[0], [](void*) {}, nullptr));
    for (size_t i = 0; i < 2; ++i) {
      test::appendDigit<<<1, 1, 0, streams[i]>>>(values[i].data(), digit);
      launchRotation(values[i], digit, streams[i]);
      expected[i][0] = test::withDigit(expected[i][0], digit);
      expected[i] = rotated(expected[i], digit);
    }
  }
  for (size_t i = 0; i < 2; ++i) {
    REQUIRE_OK(hipStreamSynchronize(streams[i]));
    CHECK(values[i].read() == expected[i]);
  }
}

// Two that were each given part of the GPU would wait at their barriers for ever.
TEST_CASE("cooperative grids of unrelated streams run one after the other") {
  test::skipOnStock("6.3 does not capture a cooperative launch");
  const bool isInGraph = GENERATE(false, true);
  const DeviceArray values(counting(5));
  const test::Stream held = test::makeStream();
  const test::Stream other = test::makeStream();
  test::Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(other, hipStreamCaptureModeGlobal));
  launchRotation(values, 2, other);
  REQUIRE_OK(hipStreamEndCapture(other, graph.out()));
  const test::Exec exec = test::instantiate(graph);

  test::Gate gate(held);
  launchRotation(values, 1, held);
  if (isInGraph) {
    REQUIRE_OK(hipGraphLaunch(exec, other));
  } else {
    launchRotation(values, 2, other);
  }
  CHECK(hipStreamQuery(other) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(values.read() == rotated(rotated(counting(5), 1), 2));
}

TEST_CASE("a captured cooperative grid mixes with eager ones") {
  test::skipOnStock("6.3 does not capture a cooperative launch");
  const DeviceArray values(counting(5));
  const test::Stream stream = test::makeStream();
  test::Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  launchRotation(values, 1, stream);
  launchRotation(values, 2, stream);
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  const test::Exec exec = test::instantiate(graph);

  Values expected = counting(5);
  for (int round = 0; round < 3; ++round) {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    launchRotation(values, 3, stream);
    expected = rotated(rotated(rotated(expected, 1), 2), 3);
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(values.read() == expected);
}

TEST_CASE("a kernel node with the cooperative attribute can be updated and disabled") {
  test::skipOnStock("only stores the attribute");
  const DeviceArray values(counting(5));
  test::KernelParams first(rotate, values.data(), 1);
  test::KernelParams second(rotate, values.data(), 2);
  first.params.gridDim = second.params.gridDim = 5;
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, nullptr, 0, &first.params));
  const hipKernelNodeAttrValue on = {.cooperative = 1};
  REQUIRE_OK(hipGraphKernelNodeSetAttribute(node, hipKernelNodeAttributeCooperative, &on));

  const test::Exec exec = test::instantiate(graph);
  test::launchAndWait(exec);
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &second.params));
  test::launchAndWait(exec);
  REQUIRE_OK(hipGraphNodeSetEnabled(exec, node, 0));
  test::launchAndWait(exec);
  CHECK(values.read() == rotated(rotated(counting(5), 1), 2));
}

// A stream on each of two GPUs, and memory that both see.
class TwoGpus {
 public:
  static constexpr unsigned kFirstItems = 3 * 64;
  static constexpr unsigned kItems = kFirstItems + 2 * 32;

  TwoGpus() {
    test::requireGpus(2);
    REQUIRE_OK(hipHostMalloc(memory_.out(), kItems * sizeof(unsigned),
                             hipHostMallocPortable | hipHostMallocCoherent));
    std::iota(data(), data() + kItems, 0);
    for (const int gpu : {1, 0}) {
      REQUIRE_OK(hipSetDevice(gpu));
      REQUIRE_OK(hipStreamCreate(streams[gpu].out()));
    }
  }

  unsigned* data() const { return static_cast<unsigned*>(memory_.get()); }

  Values read() const {
    for (const test::Stream& stream : streams) REQUIRE_OK(hipStreamSynchronize(stream));
    return {data(), data() + kItems};
  }

  // The first grid is on the second GPU.
  std::array<hipLaunchParams, 2> listOf(const hipKernelNodeParams& kernel) const {
    return {{{kernel.func, 3, 64, kernel.kernelParams, 0, streams[1]},
             {kernel.func, 2, 32, kernel.kernelParams, 0, streams[0]}}};
  }

  std::array<test::Stream, 2> streams;

 private:
  test::Owned<void*, hipHostFree> memory_;
};

TEST_CASE("grids of different shapes on two GPUs meet at one barrier") {
  if (HIP_VERSION_MAJOR >= 7) test::skipOnStock("7.2 wants one shape, and the GPUs in order");
  const unsigned flags = GENERATE(
      0U, hipCooperativeLaunchMultiDeviceNoPreSync | hipCooperativeLaunchMultiDeviceNoPostSync);
  const TwoGpus gpus;
  Values expected = counting(TwoGpus::kItems);
  for (int round = 0; round < 2; ++round) {
    const test::KernelParams kernel(rotateAcrossGpus, gpus.data(), 4);
    REQUIRE_OK(hipLaunchCooperativeKernelMultiDevice(gpus.listOf(kernel.params).data(), 2, flags));
    expected = rotated(expected, 4 + 2);
    for (size_t i = TwoGpus::kFirstItems; i < TwoGpus::kItems; ++i) ++expected[i];
    CHECK(gpus.read() == expected);
  }
}

TEST_CASE("function handles make a cooperative launch on two GPUs") {
  const TwoGpus gpus;
  const test::KernelParams kernel(rotateAcrossGpus, gpus.data(), 0);
  std::array<hipFunctionLaunchParams, 2> list{};
  for (const int gpu : {1, 0}) {
    REQUIRE_OK(hipSetDevice(gpu));
    list[gpu] = {nullptr,
                 2,
                 1,
                 1,
                 TwoGpus::kItems / 4,
                 1,
                 1,
                 0,
                 gpus.streams[gpu],
                 kernel.params.kernelParams};
    REQUIRE_OK(hipGetFuncBySymbol(&list[gpu].function, kernel.params.func));
  }
  REQUIRE_OK(hipModuleLaunchCooperativeKernelMultiDevice(list.data(), 2, 0));
  Values expected = rotated(counting(TwoGpus::kItems), 2);
  for (size_t i = TwoGpus::kItems / 2; i < TwoGpus::kItems; ++i) ++expected[i];
  CHECK(gpus.read() == expected);
}

TEST_CASE("waiting for a GPU covers its cooperative node in another GPU's graph") {
  test::skipOnStock("only stores the attribute");
  const TwoGpus gpus;
  const test::Graph graph = test::makeGraph();
  hipGraphNode_t first = test::addKernel(graph, {}, test::appendDigit, gpus.data(), 3);
  const hipHostNodeParams pause = {.fn = [](void*) { usleep(20'000); }};
  hipGraphNode_t second = nullptr;
  REQUIRE_OK(hipGraphAddHostNode(&second, graph, &first, 1, &pause));
  REQUIRE_OK(hipSetDevice(1));
  hipGraphNode_t last = test::addKernel(graph, {second}, rotate, gpus.data(), 4);
  const hipKernelNodeAttrValue on = {.cooperative = 1};
  REQUIRE_OK(hipGraphKernelNodeSetAttribute(last, hipKernelNodeAttributeCooperative, &on));
  const test::Exec exec = test::instantiate(graph);

  REQUIRE_OK(hipGraphLaunch(exec, gpus.streams[0]));
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(gpus.data()[0] == test::withDigit(3, 4));
  REQUIRE_OK(hipSetDevice(0));
}

TEST_CASE("plain kernels are launched on two GPUs at once") {
  const TwoGpus gpus;
  const test::KernelParams first(test::appendDigit, gpus.data() + 1, 7);
  const test::KernelParams second(test::appendDigit, gpus.data() + 2, 8);
  std::array<hipLaunchParams, 2> list = {
      {{first.params.func, 1, 1, first.params.kernelParams, 0, gpus.streams[0]},
       {second.params.func, 1, 1, second.params.kernelParams, 0, gpus.streams[1]}}};
  REQUIRE_OK(hipExtLaunchMultiKernelMultiDevice(list.data(), 2, 0));
  CHECK(gpus.data()[1] == test::withDigit(1, 7));
  CHECK(gpus.data()[2] == test::withDigit(2, 8));
}

TEST_CASE("a launch on two GPUs with a bad part starts neither") {
  const TwoGpus gpus;
  const test::KernelParams kernel(rotateAcrossGpus, gpus.data(), 1);
  std::array list = gpus.listOf(kernel.params);
  CHECK(hipLaunchCooperativeKernelMultiDevice(list.data(), 0, 0) == hipErrorInvalidValue);
  CHECK(hipLaunchCooperativeKernelMultiDevice(list.data(), 2, 4) == hipErrorInvalidValue);
  list[1].stream = list[0].stream;
  CHECK(hipLaunchCooperativeKernelMultiDevice(list.data(), 2, 0) == hipErrorInvalidDevice);

  test::skipOnStock("starts the first grid, which waits for the second for ever");
  list = gpus.listOf(kernel.params);
  list[1].gridDim = 1 << 20;
  CHECK(hipLaunchCooperativeKernelMultiDevice(list.data(), 2, 0) ==
        hipErrorCooperativeLaunchTooLarge);
  CHECK(gpus.read() == counting(TwoGpus::kItems));
}

}  // namespace
