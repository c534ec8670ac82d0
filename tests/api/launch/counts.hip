// What a launch asks of the GPU, and of the heap.

#include <dlfcn.h>

#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <string_view>

#include "allocation_count.hpp"
#include "chain.hpp"

using namespace test;

namespace {

constexpr const char* kOwnCounts = "emits other packets: these counts are hipshot's promise";

// The counts of one more launch and wait, after a first.
HipshotEmulatorCounters countRelaunch(hipGraphExec_t exec) {
  const Stream stream = makeStream();
  const auto launch = [&] {
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipStreamSynchronize(stream));
  };
  launch();
  return countDuring(launch);
}

__global__ void useScratch(unsigned* value, unsigned index) {
  volatile unsigned table[64];
  for (unsigned i = 0; i < 64; ++i) table[i] = i * i;
  *value = table[index];
}

}  // namespace

TEST_CASE("a chain of N kernels is N packets in the chosen format, with one signal", "[aql]") {
  skipOnStock(kOwnCounts);
  const unsigned length = GENERATE(1, 15, 16, 17, 50, 144, 145, 1000);
  if (length > 50) requireDefaultRings();  // A full ring takes a packet to wake the host.
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addChain(graph, value.data(), length);
  const HipshotEmulatorCounters counts = countRelaunch(instantiate(graph));

  const char* chosen = std::getenv("HIPSHOT_DISPATCH_FORMAT");
  const std::string_view format = chosen != nullptr ? chosen : "4";
  CHECK(counts.baseDispatches == (format == "base" ? length : 0));
  CHECK(counts.format3Dispatches == (format == "3" ? length : 0));
  CHECK(counts.format4Dispatches == (format == "4" ? length : 0));
  CHECK(counts.barriers + counts.otherPackets == 0);
  CHECK(counts.signals == 1);
  CHECK(counts.systemAcquires == 1);
  CHECK(counts.systemReleases == 1);
  CHECK(counts.agentAcquires == length - 1);
  CHECK(counts.agentReleases == length - 1);
  CHECK(value.read()[0] == afterChain(0, length, 2));
}

TEST_CASE("a kernel that uses scratch goes in a base packet") {
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addKernel(graph, {}, useScratch, value.data(), 9);
  const HipshotEmulatorCounters counts = countRelaunch(instantiate(graph));
  CHECK(counts.baseDispatches == 1);
  CHECK(dispatchesOf(counts) == 1);
  CHECK(value.read()[0] == 81);
}

TEST_CASE("copies and fills are one packet each; empty nodes and child graphs add none", "[aql]") {
  skipOnStock(kOwnCounts);
  const DeviceArray<unsigned> values(2);
  const Graph child = makeGraph();
  addChain(child, values.data(), 3, {addEmpty(child)});

  const Graph graph = makeGraph();
  hipGraphNode_t fill = nullptr;
  hipGraphNode_t nested = nullptr;
  hipGraphNode_t copy = nullptr;
  const hipMemsetParams seven = {values.data(), sizeof(unsigned), 1, 0, 7, 1};
  REQUIRE_OK(hipGraphAddMemsetNode(&fill, graph, nullptr, 0, &seven));
  REQUIRE_OK(hipGraphAddChildGraphNode(&nested, graph, &fill, 1, child));
  const std::vector implied = {addEmpty(graph, {nested}), addEmpty(graph, {nested}), fill};
  REQUIRE_OK(hipGraphAddMemcpyNode1D(&copy, graph, implied.data(), implied.size(),
                                     values.data() + 1, values.data(), sizeof(unsigned),
                                     hipMemcpyDeviceToDevice));
  addEmpty(graph, {copy});

  const HipshotEmulatorCounters counts = countRelaunch(instantiate(graph));
  CHECK(dispatchesOf(counts) == 5);
  CHECK(counts.barriers + counts.sdmaCopies == 0);
  CHECK(counts.systemAcquires + counts.systemReleases == 2);
  CHECK(values.read()[1] == afterChain(7, 3));
}

TEST_CASE("a disabled node dispatches nothing, and its fences move to its neighbour", "[aql]") {
  skipOnStock(kOwnCounts);
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), 5);
  const Exec exec = instantiate(graph);
  for (const int node : {0, 2, 4}) REQUIRE_OK(hipGraphNodeSetEnabled(exec, nodes[node], 0));

  HipshotEmulatorCounters counts = countRelaunch(exec);
  CHECK(dispatchesOf(counts) == 2);
  CHECK(counts.barriers == 0);
  CHECK(counts.systemAcquires == 1);
  CHECK(counts.systemReleases == 1);
  CHECK(value.read()[0] == withDigit(withDigit(withDigit(1, 3), 1), 3));

  for (const int node : {1, 3}) REQUIRE_OK(hipGraphNodeSetEnabled(exec, nodes[node], 0));
  counts = countRelaunch(exec);
  CHECK(dispatchesOf(counts) == 0);
  CHECK(counts.barriers == 1);  // to carry the signal
}

TEST_CASE("barriers appear only where queues meet", "[aql]") {
  skipOnStock(kOwnCounts);
  const DeviceArray<unsigned> values(4);
  const Graph graph = makeGraph();
  unsigned barriers = 0;
  unsigned kernels = 0;
  SECTION("a fork and a join") {
    hipGraphNode_t fork = addChain(graph, values.data(), 10).back();
    addChain(graph, values.data(), 10,
             {addChain(graph, values.data() + 1, 8, {fork}).back(),
              addChain(graph, values.data() + 2, 8, {fork}).back()});
    kernels = 36;
    barriers = 2;
  }
  SECTION("four chains: one barrier to start them, three that wait for it, and one to join") {
    for (int chain = 0; chain < 4; ++chain) addChain(graph, values.data() + chain, 25);
    kernels = 100;
    barriers = 5;
  }
  const HipshotEmulatorCounters counts = countRelaunch(instantiate(graph));
  CHECK(dispatchesOf(counts) == kernels);
  CHECK(counts.barriers == barriers);
  CHECK(counts.systemReleases == 1);
}

TEST_CASE("a relaunch allocates nothing", "[aql]") {
  requireDefaultRings();
  skipOnStock("allocates commands at each launch");
  const int chains = GENERATE(1, 4);
  const DeviceArray<unsigned> values(chains);
  const Graph graph = makeGraph();
  const size_t beforeBuilding = heapAllocations();
  for (int chain = 0; chain < chains; ++chain) addChain(graph, values.data() + chain, 200);
  const Exec exec = instantiate(graph);
  REQUIRE(heapAllocations() > beforeBuilding);  // The count sees the library's allocations.

  // Enough launches to wrap the ring.
  constexpr unsigned kLaunches = 132;
  const unsigned firstSteady =
      chains == 1 ? 1 : 32;  // A graph with forks first learns its schedule.
  const Stream stream = makeStream();
  size_t allocations = 0;
  for (unsigned launch = 0; launch < kLaunches; ++launch) {
    const size_t before = heapAllocations();
    const hipError_t status = hipGraphLaunch(exec, stream);
    if (launch >= firstSteady) allocations += heapAllocations() - before;
    REQUIRE_OK(status);
    REQUIRE_OK(hipStreamSynchronize(stream));
  }
  CHECK(allocations == 0);
  CHECK(values.read() == std::vector(chains, afterChain(0, 200, kLaunches)));
}

// Hidden, since it needs HSA_TOOLS_LIB to name queue_profiler.cpp's library.
TEST_CASE("a profiler that intercepts the queues sees each dispatch once", "[.profiled]") {
  REQUIRE_OK(hipInit(0));
  void* profiler = dlopen(std::getenv("HSA_TOOLS_LIB"), RTLD_NOW | RTLD_NOLOAD);
  REQUIRE(profiler != nullptr);
  const auto seen = reinterpret_cast<uint64_t (*)()>(dlsym(profiler, "profiledDispatches"));
  constexpr unsigned kLength = 3000;
  constexpr unsigned kLaunches = 7;  // enough to wrap each ring
  const DeviceArray<unsigned> values(3);
  const Graph graph = makeGraph();
  for (int chain = 0; chain < 3; ++chain) addChain(graph, values.data() + chain, kLength);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();

  const uint64_t before = seen();
  for (unsigned launch = 0; launch < kLaunches; ++launch) REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(seen() - before == uint64_t{3} * kLength * kLaunches);
  CHECK(values.read() == std::vector(3, afterChain(0, kLength, kLaunches)));
}
