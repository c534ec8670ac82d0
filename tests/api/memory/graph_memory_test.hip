// Allocation and free nodes.

#include <catch2/generators/catch_generators.hpp>
#include <random>

#include "support.hpp"

namespace {

constexpr size_t kMiB = size_t{1} << 20;

struct Buffer {
  hipGraphNode_t node;
  unsigned* words;
};

using Nodes = std::vector<hipGraphNode_t>;

hipMemAllocNodeParams paramsFor(size_t bytes) {
  hipMemAllocNodeParams params{};
  params.bytesize = bytes;
  params.poolProps.allocType = hipMemAllocationTypePinned;
  params.poolProps.location = {hipMemLocationTypeDevice, 0};
  return params;
}

Buffer addAllocation(hipGraph_t graph, const Nodes& after, size_t bytes) {
  hipMemAllocNodeParams params = paramsFor(bytes);
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddMemAllocNode(&node, graph, after.data(), after.size(), &params));
  return {node, static_cast<unsigned*>(params.dptr)};
}

hipGraphNode_t addFree(hipGraph_t graph, const Nodes& after, void* address) {
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddMemFreeNode(&node, graph, after.data(), after.size(), address));
  return node;
}

// One word in each page of a small buffer, and some of a large one's.
__global__ void stamp(unsigned* words, size_t bytes, unsigned value) {
  for (size_t i = bytes / 4; i > 0; i -= min(i, max(size_t{1024}, bytes / 256)))
    words[i - 1] = value;
}

__global__ void countIfIntact(const unsigned* words, size_t bytes, unsigned value,
                              unsigned* count) {
  for (size_t i = bytes / 4; i > 0; i -= min(i, max(size_t{1024}, bytes / 256))) {
    if (words[i - 1] != value) return;
  }
  atomicAdd(count, 1);
}

// Allocates, stamps, checks and frees. Returns the last node.
hipGraphNode_t addScratchUse(hipGraph_t graph, const Nodes& after, size_t bytes, unsigned value,
                             unsigned* count) {
  const Buffer buffer = addAllocation(graph, after, bytes);
  hipGraphNode_t node = test::addKernel(graph, {buffer.node}, stamp, buffer.words, bytes, value);
  node = test::addKernel(graph, {node}, countIfIntact, buffer.words, bytes, value, count);
  return addFree(graph, {node}, buffer.words);
}

test::Exec scratchUser(size_t bytes, unsigned value, unsigned* count) {
  const test::Graph graph = test::makeGraph();
  addScratchUse(graph, {}, bytes, value, count);
  return test::instantiate(graph);
}

size_t attribute(hipGraphMemAttributeType which) {
  size_t value = 0;
  REQUIRE_OK(hipDeviceGetGraphMemAttribute(0, which, &value));
  return value;
}

size_t reservedAfterTrim() {
  REQUIRE_OK(hipDeviceSynchronize());
  REQUIRE_OK(hipDeviceGraphMemTrim(0));
  return attribute(hipGraphMemAttrReservedMemCurrent);
}

unsigned firstWordOf(const unsigned* words) {
  unsigned word = 0;
  REQUIRE_OK(hipMemcpy(&word, words, sizeof word, hipMemcpyDeviceToHost));
  return word;
}

}  // namespace

TEST_CASE("memory that a graph allocates outlives the graph until it is freed") {
  test::skipOnStock("hangs in this case");
  REQUIRE(reservedAfterTrim() == 0);
  const test::Stream stream = test::makeStream();
  unsigned* words = nullptr;
  test::Graph freeing = test::makeGraph();
  {
    const test::Graph graph = test::makeGraph();
    const Buffer buffer = addAllocation(graph, {}, 2 * kMiB);
    words = buffer.words;
    test::addKernel(graph, {buffer.node}, stamp, words, 4, 42);
    test::launchAndWait(test::instantiate(graph));
  }
  CHECK(reservedAfterTrim() == 2 * kMiB);
  CHECK(firstWordOf(words) == 42);

  SECTION("by hipFree") { REQUIRE_OK(hipFree(words)); }
  SECTION("by hipFreeAsync, which does not wait") {
    const test::DeviceArray<unsigned> intact;
    test::Gate gate(stream);
    countIfIntact<<<1, 1, 0, stream>>>(words, 4, 42, intact.data());
    REQUIRE_OK(hipFreeAsync(words, stream));
    REQUIRE_OK(hipDeviceGraphMemTrim(0));
    gate.open();
    REQUIRE_OK(hipStreamSynchronize(stream));
    CHECK(intact.read()[0] == 1);
  }
  SECTION("by another graph, once") {
    addFree(freeing, {}, words);
    const test::Exec exec = test::instantiate(freeing);
    test::launchAndWait(exec);
    CHECK(hipGraphLaunch(exec, stream) == hipErrorInvalidValue);
    CHECK(hipFree(words) == hipErrorInvalidValue);
  }
  CHECK(reservedAfterTrim() == 0);
}

TEST_CASE("launches after the first, or after an upload, map and allocate nothing") {
  test::skipOnStock("maps at every launch");
  const test::DeviceArray<unsigned> intact;
  const test::Graph graph = test::makeGraph();
  const Buffer kept = addAllocation(graph, {}, kMiB);
  addScratchUse(graph, {kept.node}, 3 * kMiB, 1, intact.data());
  const test::Exec exec = test::instantiate(graph);
  const test::Stream streams[] = {test::makeStream(), test::makeStream()};
  for (const test::Stream& stream : streams) REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(test::countDuring([&] { REQUIRE_OK(hipGraphUpload(exec, streams[0])); }).mappings > 0);

  const HipshotEmulatorCounters counts = test::countDuring([&] {
    for (int launch = 0; launch < 6; ++launch) {
      REQUIRE_OK(hipGraphLaunch(exec, streams[launch % 2]));
      REQUIRE_OK(hipFreeAsync(kept.words, streams[launch % 2]));
    }
    REQUIRE_OK(hipDeviceSynchronize());
  });
  CHECK(counts.mappings == 0);
  CHECK(counts.allocations == 0);
  CHECK(intact.read()[0] == 6);
}

TEST_CASE("a graph that leaves memory allocated is launched again only if it frees on launch") {
  test::skipOnStock("crashes in the second launch");
  REQUIRE(reservedAfterTrim() == 0);
  const bool freesOnLaunch = GENERATE(false, true);
  const test::Graph graph = test::makeGraph();
  const Buffer buffer = addAllocation(graph, {}, kMiB);
  test::Exec exec;
  REQUIRE_OK(hipGraphInstantiateWithFlags(
      exec.out(), graph, freesOnLaunch ? hipGraphInstantiateFlagAutoFreeOnLaunch : 0));
  REQUIRE_OK(hipGraphLaunch(exec, nullptr));
  CHECK(hipGraphLaunch(exec, nullptr) == (freesOnLaunch ? hipSuccess : hipErrorInvalidValue));
  CHECK(reservedAfterTrim() == kMiB);
  REQUIRE_OK(hipFree(buffer.words));
  CHECK(reservedAfterTrim() == 0);
}

TEST_CASE("buffers share memory only if one is freed before the other is allocated") {
  test::skipOnStock("keeps no memory between launches");
  REQUIRE(reservedAfterTrim() == 0);
  const bool inSequence = GENERATE(true, false);
  const test::DeviceArray<unsigned> intact;
  const test::Graph graph = test::makeGraph();
  Nodes after;
  for (unsigned use = 0; use < 4; ++use) {
    hipGraphNode_t freed = addScratchUse(graph, after, 6 * kMiB, use, intact.data());
    test::addEmpty(graph, {freed});  // a branch that has no use for the memory
    if (inSequence) after = {freed};
  }
  const test::Exec exec = test::instantiate(graph);
  test::launchAndWait(exec);
  CHECK(intact.read()[0] == 4);
  CHECK(attribute(hipGraphMemAttrReservedMemCurrent) == (inSequence ? 6 : 24) * kMiB);
}

TEST_CASE("in random graphs no buffer is overwritten between its allocation and its free") {
  if (HIP_VERSION_MAJOR >= 7) test::skipOnStock("7.2 now and then refuses a free node");
  const unsigned seed = GENERATE(1, 2, 3, 4);
  CAPTURE(seed);
  std::mt19937 random(seed);
  constexpr unsigned kBuffers = 24;
  const test::DeviceArray<unsigned> intact;
  const test::Graph graph = test::makeGraph();
  Nodes recent = {test::addEmpty(graph)};
  const auto someRecent = [&] {
    return recent[recent.size() - 1 - random() % std::min<size_t>(recent.size(), 3)];
  };
  struct Open {
    Buffer stamped;
    size_t bytes;
    unsigned value;
  };
  std::vector<Open> open;
  for (unsigned made = 0; made < kBuffers || !open.empty();) {
    if (made < kBuffers && (open.empty() || random() % 2 == 0)) {
      const size_t bytes = size_t{4096} << random() % 2;
      Buffer buffer = addAllocation(graph, {someRecent()}, bytes);
      buffer.node = test::addKernel(graph, {buffer.node}, stamp, buffer.words, bytes, ++made);
      open.push_back({buffer, bytes, made});
      recent.push_back(buffer.node);
      continue;
    }
    std::swap(open[random() % open.size()], open.back());
    const auto [buffer, bytes, value] = open.back();
    open.pop_back();
    hipGraphNode_t checked =
        test::addKernel(graph, {buffer.node, test::addEmpty(graph, {someRecent()})}, countIfIntact,
                        buffer.words, bytes, value, intact.data());
    recent.push_back(addFree(graph, {checked}, buffer.words));
  }
  test::launchAndWait(test::instantiate(graph));
  CHECK(intact.read()[0] == kBuffers);
}

TEST_CASE("graphs of one stream share their memory, and then take turns on any stream") {
  test::skipOnStock("blocks here while a stream is held up");
  REQUIRE(reservedAfterTrim() == 0);
  const test::DeviceArray<unsigned> intact;
  const test::Exec execs[] = {scratchUser(4 * kMiB, 1, intact.data()),
                              scratchUser(4 * kMiB, 2, intact.data()),
                              scratchUser(4 * kMiB, 3, intact.data())};
  const test::Stream stream = test::makeStream();
  const test::Stream other = test::makeStream();
  test::Gate gate(stream);
  REQUIRE_OK(hipGraphLaunch(execs[0], stream));
  REQUIRE_OK(hipGraphLaunch(execs[1], stream));
  CHECK(attribute(hipGraphMemAttrReservedMemCurrent) == 4 * kMiB);

  REQUIRE_OK(hipGraphLaunch(execs[2], other));
  REQUIRE_OK(hipStreamSynchronize(other));
  CHECK(attribute(hipGraphMemAttrReservedMemCurrent) == 8 * kMiB);
  REQUIRE_OK(hipGraphLaunch(execs[0], other));
  REQUIRE_OK(hipDeviceGraphMemTrim(0));
  CHECK(attribute(hipGraphMemAttrReservedMemCurrent) == 4 * kMiB);
  CHECK(intact.read()[0] == 1);
  gate.open();

  CHECK(reservedAfterTrim() == 0);
  CHECK(intact.read()[0] == 4);
  test::launchAndWait(execs[1]);
  CHECK(intact.read()[0] == 5);
}

TEST_CASE("a graph grows and is instantiated again while its last exec is still running") {
  test::skipOnStock("blocks here while a stream is held up");
  const test::DeviceArray<unsigned> intact;
  const test::Graph graph = test::makeGraph();
  addScratchUse(graph, {}, kMiB, 1, intact.data());
  const test::Stream stream = test::makeStream();
  test::Gate gate(stream);
  REQUIRE_OK(hipGraphLaunch(test::instantiate(graph), stream));
  addScratchUse(graph, {}, kMiB, 2, intact.data());
  REQUIRE_OK(hipGraphLaunch(test::instantiate(graph), stream));
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(intact.read()[0] == 3);
}

TEST_CASE("the high marks keep the peak until they are reset") {
  REQUIRE(reservedAfterTrim() == 0);
  const auto mark = GENERATE(hipGraphMemAttrUsedMemHigh, hipGraphMemAttrReservedMemHigh);
  size_t zero = 0;
  REQUIRE_OK(hipDeviceSetGraphMemAttribute(0, mark, &zero));
  CHECK(attribute(mark) == 0);
  const test::DeviceArray<unsigned> intact;
  test::launchAndWait(scratchUser(2 * kMiB, 1, intact.data()));
  CHECK(reservedAfterTrim() == 0);
  CHECK(attribute(hipGraphMemAttrUsedMemCurrent) == 0);
  CHECK(attribute(mark) == 2 * kMiB);
  CHECK(hipDeviceSetGraphMemAttribute(0, hipGraphMemAttrUsedMemCurrent, &zero) ==
        hipErrorInvalidValue);
}

TEST_CASE("captured stream-ordered allocation becomes nodes") {
  const test::DeviceArray<unsigned> intact;
  const test::Stream stream = test::makeStream();
  test::Graph graph;
  unsigned* words = nullptr;
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  REQUIRE_OK(hipMallocAsync(&words, 8192, stream));
  REQUIRE_OK(hipMemsetD32Async(words, 5, 2048, stream));
  countIfIntact<<<1, 1, 0, stream>>>(words, 8192, 5, intact.data());
  REQUIRE_OK(hipFreeAsync(words, stream));
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));

  Nodes nodes(4);
  size_t count = nodes.size();
  REQUIRE_OK(hipGraphGetNodes(graph, nodes.data(), &count));
  hipMemAllocNodeParams allocated{};
  void* freed = nullptr;
  REQUIRE_OK(hipGraphMemAllocNodeGetParams(nodes[0], &allocated));
  REQUIRE_OK(hipGraphMemFreeNodeGetParams(nodes[3], static_cast<void*>(&freed)));
  CHECK(allocated.dptr == words);
  CHECK(allocated.bytesize == 8192);
  CHECK(freed == words);
  const test::Exec exec = test::instantiate(graph);
  test::launchAndWait(exec);
  test::launchAndWait(exec);
  CHECK(intact.read()[0] == 2);
}

TEST_CASE("a peer reaches graph memory by kernels if it is listed, and by copies if not") {
  test::requireGpus(2);
  test::skipOnStock("faults when the peer fills it");
  const bool isListed = GENERATE(true, false);
  const test::Graph graph = test::makeGraph();
  const hipMemAccessDesc access = {{hipMemLocationTypeDevice, 1}, hipMemAccessFlagsProtReadWrite};
  hipMemAllocNodeParams params = paramsFor(4096);
  params.accessDescs = &access;
  params.accessDescCount = isListed ? 1 : 0;
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddMemAllocNode(&node, graph, nullptr, 0, &params));
  test::launchAndWait(test::instantiate(graph));

  auto* words = static_cast<unsigned*>(params.dptr);
  REQUIRE_OK(hipSetDevice(1));
  const test::DeviceArray<unsigned> onPeer(2);
  REQUIRE_OK(hipMemsetD32Async(words, 3, 2, nullptr));
  if (isListed) stamp<<<1, 1>>>(words, 4, 9);
  REQUIRE_OK(hipMemcpyAsync(onPeer.data(), words, onPeer.bytes(), hipMemcpyDefault));
  CHECK(onPeer.read() == std::vector<unsigned>{isListed ? 9U : 3U, 3});
  REQUIRE_OK(hipSetDevice(0));
  REQUIRE_OK(hipFree(words));
}

TEST_CASE("what would break a graph's memory plan is refused") {
  const test::Graph graph = test::makeGraph();
  const Buffer buffer = addAllocation(graph, {}, 4096);
  hipGraphNode_t freed = addFree(graph, {buffer.node}, buffer.words);
  const test::Exec exec = test::instantiate(graph);
  const test::DeviceArray<unsigned> ordinary;
  const test::Graph other = test::makeGraph();
  hipGraphExec_t second = nullptr;
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphInstantiate(&second, graph, nullptr, nullptr, 0) == hipErrorNotSupported);
  test::skipOnStock("allows some of the rest");

  hipGraph_t clone = nullptr;
  CHECK(hipGraphClone(&clone, graph) == hipErrorNotSupported);
  CHECK(hipGraphAddChildGraphNode(&node, other, nullptr, 0, graph) == hipErrorNotSupported);
  CHECK(hipGraphRemoveDependencies(graph, &buffer.node, &freed, 1) == hipErrorNotSupported);
  CHECK(hipGraphDestroyNode(freed) == hipErrorNotSupported);
  CHECK(hipGraphAddMemFreeNode(&node, graph, &freed, 1, buffer.words) == hipErrorInvalidValue);
  CHECK(hipGraphAddMemFreeNode(&node, other, nullptr, 0, buffer.words) == hipErrorInvalidValue);
  CHECK(hipGraphAddMemFreeNode(&node, other, nullptr, 0, ordinary.data()) == hipErrorInvalidValue);
  hipMemAllocNodeParams huge = paramsFor(SIZE_MAX);
  CHECK(hipGraphAddMemAllocNode(&node, other, nullptr, 0, &huge) == hipErrorOutOfMemory);

  const Buffer twin = addAllocation(other, {}, 4096);
  addFree(other, {twin.node}, twin.words);
  hipGraphExecUpdateResult result{};
  CHECK(hipGraphExecUpdate(exec, other, &node, &result) == hipErrorGraphExecUpdateFailure);
  CHECK(result == hipGraphExecUpdateErrorNotSupported);
  REQUIRE_OK(hipGraphExecUpdate(exec, graph, &node, &result));
}
