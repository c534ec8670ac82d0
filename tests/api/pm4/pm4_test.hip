// What a launch asks of the GPU with HIPSHOT_PUBLISH=pm4, and what it computes.

#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <numeric>
#include <thread>

#include "chain.hpp"

using namespace test;

namespace {

using Counters = HipshotEmulatorCounters;

// The counts of one launch and wait.
Counters countLaunch(hipGraphExec_t exec) {
  const Stream stream = makeStream();
  return countDuring([&] {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
}

// Of what the process holds in system memory.
int64_t growthDuring(const std::function<void()>& action) {
  return static_cast<int64_t>(countDuring(action).liveHostBytes);
}

__global__ void appendThroughScratch(unsigned* value, unsigned digit) {
  volatile unsigned table[64];
  table[digit % 64] = digit;
  *value = withDigit(*value, table[digit % 64]);
}

// Adds the number of its work-items, which it counts through the last word of its LDS.
__global__ void addSize(unsigned* value, unsigned sharedWords) {
  extern __shared__ unsigned shared[];
  const bool isFirst = threadIdx.x + threadIdx.y + threadIdx.z == 0;
  if (isFirst) shared[sharedWords - 1] = 0;
  __syncthreads();
  atomicAdd(&shared[sharedWords - 1], 1);
  __syncthreads();
  if (isFirst) atomicAdd(value, shared[sharedWords - 1]);
}

__device__ void arriveAndWait(unsigned* arrived, unsigned count) {
  __hip_atomic_fetch_add(arrived, 1, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
  while (__hip_atomic_load(arrived, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT) < count) {
  }
}

__global__ void meet(unsigned* arrived, unsigned count) { arriveAndWait(arrived, count); }

// Its grid's size comes from its packet.
__global__ void meetThroughPacket(unsigned* arrived, unsigned count) {
  const auto* packet = (const unsigned*)__builtin_amdgcn_dispatch_ptr();
  arriveAndWait(arrived, count * packet[3]);
}

__global__ void trap() { __builtin_trap(); }

void setDigit(hipGraphExec_t exec, hipGraphNode_t node, void (*kernel)(unsigned*, unsigned),
              unsigned* value, unsigned digit) {
  const KernelParams<unsigned*, unsigned> launch(kernel, value, digit);
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &launch.params));
}

}  // namespace

TEST_CASE("a chain is a few packets, and 18 words for each dispatch of one kernel") {
  const auto [length, packets] =
      GENERATE(table<unsigned, unsigned>({{2, 1}, {64, 2}, {450, 4}, {8192, 18}}));
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addChain(graph, value.data(), length);
  const Counters counts = countLaunch(instantiate(graph));
  CHECK(counts.pm4Dispatches == length);
  CHECK(counts.pm4Waits == length);
  CHECK(counts.pm4Buffers == packets);
  CHECK(counts.pm4Words <= 18 * length + 38 * packets);
  CHECK(dispatchesOf(counts) + counts.barriers == 0);
  CHECK(counts.signals == 1);
  // A command at each end does both, and the last packet releases too.
  CHECK(counts.systemAcquires == 2);
  CHECK(counts.systemReleases == 3);
  CHECK(value.read()[0] == afterChain(0, length));
}

TEST_CASE("a chain that goes unedited becomes one packet, until its next edit") {
  constexpr unsigned kLaunches = 17;
  const unsigned length = GENERATE(64, 2100);
  const unsigned packets = length == 64 ? 2 : 4;
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), length);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  unsigned expected = 0;
  const auto launch = [&](unsigned lastDigit) {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    expected = withDigit(afterChain(expected, length - 1), lastDigit);
  };

  const Counters counts = countDuring([&] {
    Gate gate(stream);
    for (const unsigned digit : {5000, 6000}) {
      setDigit(exec, nodes.back(), appendDigit, value.data(), digit);
      for (unsigned i = 0; i < kLaunches; ++i) launch(digit);
    }
    gate.open();
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(counts.pm4Buffers == uint64_t{2} * ((kLaunches - 1) * packets + 1));
  CHECK(value.read()[0] == expected);
  CHECK(countLaunch(exec).pm4Buffers == 1);
}

TEST_CASE("each dispatch in a buffer has its own grid, workgroup and LDS") {
  const std::vector<std::tuple<dim3, dim3, unsigned>> shapes = {
      {{3, 1, 1}, {64, 1, 1}, 1},    {{1, 2, 3}, {64, 2, 1}, 129},  {{2, 1, 1}, {3, 2, 5}, 16'384},
      {{1, 1, 1}, {1024, 1, 1}, 10}, {{1, 5, 1}, {1024, 1, 1}, 10},
  };
  const DeviceArray<unsigned> sizes(shapes.size());
  const Graph graph = makeGraph();
  std::vector<hipGraphNode_t> last;
  std::vector<unsigned> expected;
  for (const auto& [grid, block, words] : shapes) {
    KernelParams<unsigned*, unsigned> launch(addSize, sizes.data() + expected.size(), words);
    launch.params.gridDim = grid;
    launch.params.blockDim = block;
    launch.params.sharedMemBytes = words * sizeof(unsigned);
    hipGraphNode_t node = nullptr;
    REQUIRE_OK(hipGraphAddKernelNode(&node, graph, last.data(), last.size(), &launch.params));
    last = {node};
    expected.push_back(grid.x * grid.y * grid.z * block.x * block.y * block.z);
  }
  CHECK(countLaunch(instantiate(graph)).pm4Dispatches == shapes.size());
  CHECK(sizes.read() == expected);
}

TEST_CASE("copies and fills join a run, with system fences where they cross the link") {
  const DeviceArray<unsigned> values(2);
  Owned<void*, hipHostFree> pinned;
  REQUIRE_OK(hipHostMalloc(pinned.out(), 2 * sizeof(unsigned), hipHostMallocNonCoherent));
  auto* host = static_cast<unsigned*>(pinned.get());
  const Stream stream = makeStream();
  Graph graph;
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipMemsetAsync(values.data(), 0, values.bytes(), stream));
  REQUIRE_OK(hipMemcpyAsync(values.data(), host, sizeof(unsigned), hipMemcpyDefault, stream));
  appendDigit<<<1, 1, 0, stream>>>(values.data(), 5);
  REQUIRE_OK(hipMemcpyAsync(host + 1, values.data(), sizeof(unsigned), hipMemcpyDefault, stream));
  appendDigit<<<1, 1, 0, stream>>>(values.data(), 6);
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  const Exec exec = instantiate(graph);
  for (const unsigned input : {1, 2}) {
    host[0] = input;
    const Counters counts = countLaunch(exec);
    CHECK(counts.pm4Buffers == 1);
    CHECK(counts.pm4Dispatches == 5);
    CHECK(counts.systemAcquires == 4);
    CHECK(host[1] == withDigit(input, 5));
  }
}

TEST_CASE("a kernel with scratch stays a packet between two runs", "[scratch]") {
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  hipGraphNode_t before = addChain(graph, value.data(), 5).back();
  addChain(graph, value.data(), 5,
           {addKernel(graph, {before}, appendThroughScratch, value.data(), 9)});
  const Counters counts = countLaunch(instantiate(graph));
  CHECK(counts.pm4Buffers == 2);
  CHECK(counts.baseDispatches == 1);
  CHECK(value.read()[0] == afterChain(withDigit(afterChain(0, 5), 9), 5));
}

TEST_CASE("an event's time comes from a packet, and a host node lies between runs") {
  const DeviceArray<unsigned> value;
  const Event start = makeEvent();
  const Event end = makeEvent();
  unsigned calls = 0;
  const Graph graph = makeGraph();
  hipGraphNode_t last = addChain(graph, value.data(), 3).back();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddEventRecordNode(&node, graph, &last, 1, start));
  const hipHostNodeParams call = {[](void* count) { ++*static_cast<unsigned*>(count); }, &calls};
  last = addChain(graph, value.data(), 3, {node}).back();
  REQUIRE_OK(hipGraphAddHostNode(&node, graph, &last, 1, &call));
  last = addChain(graph, value.data(), 3, {node}).back();
  REQUIRE_OK(hipGraphAddEventRecordNode(&node, graph, &last, 1, end));

  const Counters counts = countLaunch(instantiate(graph));
  CHECK(counts.pm4Buffers == 3);
  CHECK(counts.baseDispatches == 2);
  float milliseconds = 0;
  REQUIRE_OK(hipEventElapsedTime(&milliseconds, start, end));
  CHECK(milliseconds > 0);
  CHECK(calls == 1);
  CHECK(value.read()[0] == afterChain(0, 3, 3));
}

TEST_CASE("edits change later launches, and none that is in flight") {
  constexpr unsigned kLength = 40;
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), kLength);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  std::vector<unsigned> digits(kLength);
  std::iota(digits.begin(), digits.end(), 0);
  unsigned expected = 0;
  const auto launch = [&] {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    for (const unsigned digit : digits) expected = withDigit(expected, digit);
  };

  Gate gate(stream);
  launch();
  setDigit(exec, nodes[20], appendDigit, value.data(), digits[20] = 77);  // a patch
  launch();
  setDigit(exec, nodes[21], appendThroughScratch, value.data(), digits[21] = 78);  // a split
  launch();
  setDigit(exec, nodes[21], appendThroughScratch, value.data(), digits[21] = 79);
  launch();
  setDigit(exec, nodes[21], appendDigit, value.data(), digits[21] = 80);
  for (unsigned node = 0; node < 20; ++node) {
    setDigit(exec, nodes[node], appendDigit, value.data(), digits[node] += 100);
  }
  launch();
  REQUIRE_OK(hipGraphNodeSetEnabled(exec, nodes[30], 0));
  digits.erase(digits.begin() + 30);
  launch();
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(value.read()[0] == expected);
  CHECK(countLaunch(exec).pm4Dispatches == kLength - 1);
}

TEST_CASE("an edit of a grid takes effect") {
  const DeviceArray<unsigned> size;
  const Graph graph = makeGraph();
  KernelParams<unsigned*, unsigned> launch(addSize, size.data(), 1);
  launch.params.sharedMemBytes = sizeof(unsigned);
  hipGraphNode_t first = addChain(graph, size.data(), 1).back();
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddKernelNode(&node, graph, &first, 1, &launch.params));
  const Exec exec = instantiate(graph);
  unsigned expected = 0;
  for (const auto& [blocks, threads] : {std::pair(3U, 1U), {5, 1}, {5, 8}, {2, 8}}) {
    launch.params.gridDim = dim3(1, blocks);
    launch.params.blockDim = dim3(threads);
    REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &launch.params));
    CHECK(countLaunch(exec).pm4Dispatches == 2);
    expected = withDigit(expected, 0) + blocks * threads;
    CHECK(size.read()[0] == expected);
  }
}

TEST_CASE("independent kernels of one queue have no wait between them", "[.one-queue]") {
  constexpr unsigned kSiblings = 4;
  const DeviceArray<unsigned> values(2);
  const Graph graph = makeGraph();
  hipGraphNode_t root = addChain(graph, values.data(), 1).back();
  std::vector<hipGraphNode_t> siblings(kSiblings);
  for (hipGraphNode_t& node : siblings) {
    node = addKernel(graph, {root}, meet, values.data() + 1, kSiblings);
  }
  const bool hasSink = GENERATE(false, true);
  if (hasSink) addChain(graph, values.data(), 1, siblings);
  const Counters counts = countLaunch(instantiate(graph));
  CHECK(counts.pm4Buffers == 1);
  CHECK(counts.pm4Waits == (hasSink ? 3 : 2));
  CHECK(values.read()[1] == kSiblings);
}

TEST_CASE("kernels that wait for each other still meet when one of them needs a packet",
          "[.one-queue]") {
  const DeviceArray<unsigned> values(2);
  const Graph graph = makeGraph();
  hipGraphNode_t root = addChain(graph, values.data(), 2).back();
  const std::vector siblings = {addKernel(graph, {root}, meet, values.data() + 1, 2),
                                addKernel(graph, {root}, meetThroughPacket, values.data() + 1, 2)};
  addChain(graph, values.data(), 2, siblings);
  const Counters counts = countLaunch(instantiate(graph));
  CHECK(counts.pm4Buffers == 2);
  CHECK(counts.baseDispatches == 2);
}

TEST_CASE("buffers that edits replace count as running ahead, and are given back", "[.far-ahead]") {
  constexpr int64_t kMiB = 1 << 20;
  constexpr unsigned kEdits = 600;  // Each replaces a slab of 64 KiB.
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), 2400);
  const Stream stream = makeStream();
  launchAndWait(instantiate(graph));

  int64_t held = 0;
  int64_t most = 0;
  held += growthDuring([&] {
    const Exec exec = instantiate(graph);
    int64_t sinceFirst = 0;
    for (unsigned edit = 0; edit < kEdits; ++edit) {
      sinceFirst += growthDuring([&] {
        setDigit(exec, nodes[500], appendDigit, value.data(), edit);
        REQUIRE_OK(hipGraphLaunch(exec, stream));
      });
      most = std::max(most, sinceFirst);
    }
    REQUIRE_OK(hipStreamSynchronize(stream));
  });
  CHECK(most > 0);
  CHECK(most < 4 * kMiB);
  for (int tries = 0; held > kMiB && tries < 600; ++tries) {
    held += growthDuring([] { std::this_thread::sleep_for(std::chrono::milliseconds(100)); });
  }
  CHECK(held <= kMiB);
}

TEST_CASE("under a profiler, and on other GPUs, graphs are AQL packets", "[.as-packets]") {
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addChain(graph, value.data(), 50);
  for (int exec = 0; exec < 2; ++exec) {
    const Counters counts = countLaunch(instantiate(graph));
    CHECK(counts.pm4Buffers == 0);
    CHECK(counts.baseDispatches == 50);
  }
  CHECK(value.read()[0] == afterChain(0, 50, 2));
}

// The GPU is of no use afterwards, so nothing is destroyed.
TEST_CASE("a trap in a buffer is reported", "[.trap]") {
  hipGraph_t graph = makeGraph().release();
  addKernel(graph, {addKernel(graph, {}, trap)}, trap);
  REQUIRE_OK(hipGraphLaunch(instantiate(graph).release(), nullptr));
  CHECK(hipDeviceSynchronize() == hipErrorLaunchFailure);
}
