// Launches that the GPU has not finished, or that do not fit in a ring yet.

#include <array>
#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <optional>
#include <thread>

#include "chain.hpp"

using namespace test;

namespace {

constexpr unsigned kRingPackets = 16384;
constexpr const char* kWaitsForRoom = "waits for room in the ring, here for ever";
constexpr const char* kSharesQueues =
    "can put two of four streams on one queue, after earlier ones";

void setDigit(hipGraphExec_t exec, hipGraphNode_t node, unsigned* value, unsigned digit) {
  const KernelParams<unsigned*, unsigned> launch(appendDigit, value, digit);
  REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &launch.params));
}

__global__ void meet(int* arrived, int parties) {
  atomicAdd(arrived, 1);
  while (atomicAdd(arrived, 0) < parties) __builtin_amdgcn_s_sleep(1);
}

struct LargeDigit {
  unsigned digit;
  char ballast[2000];
};

__global__ void appendLargeDigit(unsigned* value, LargeDigit large) {
  *value = withDigit(*value, large.digit);
}

size_t freeDeviceBytes() {
  size_t free = 0;
  size_t total = 0;
  REQUIRE_OK(hipMemGetInfo(&free, &total));
  return free;
}

}  // namespace

TEST_CASE("a graph of three ring lengths returns from behind a kernel that is released later") {
  skipOnStock(kWaitsForRoom);
  const unsigned chains = GENERATE(1, 2);
  const DeviceArray<unsigned> values(chains);
  const Graph graph = makeGraph();
  for (unsigned i = 0; i < chains; ++i) addChain(graph, values.data() + i, 3 * kRingPackets);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  const Event done = makeEvent();

  Gate gate(stream);
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  appendDigit<<<1, 1, 0, stream>>>(values.data(), 77);  // It must queue behind the backlog.
  REQUIRE_OK(hipEventRecord(done, stream));
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  gate.open();

  // Queries publish nothing, so the library's own thread has to.
  while (hipEventQuery(done) == hipErrorNotReady) std::this_thread::yield();
  std::vector expected(chains, afterChain(0, 3 * kRingPackets));
  expected[0] = withDigit(expected[0], 77);
  CHECK(values.read() == expected);
}

TEST_CASE("edits do not change launches that are in a ring or in the backlog") {
  skipOnStock(kWaitsForRoom);
  constexpr unsigned kLength = 1000;
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  const std::vector nodes = addChain(graph, value.data(), kLength);
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();

  Gate gate(stream);
  unsigned expected = 0;
  for (unsigned launch = 0; launch < 2 * kRingPackets / kLength; ++launch) {
    const bool runsLast = launch % 2 == 0;
    setDigit(exec, nodes[kLength - 2], value.data(), launch);
    REQUIRE_OK(hipGraphNodeSetEnabled(exec, nodes.back(), runsLast));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    expected = withDigit(afterChain(expected, kLength - 2), launch);
    if (runsLast) expected = withDigit(expected, kLength - 1);
  }
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(value.read()[0] == expected);
}

TEST_CASE("a stream waits for an event that is still in another stream's backlog") {
  skipOnStock(kWaitsForRoom);
  constexpr unsigned kLength = kRingPackets + 1000;
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  addChain(graph, value.data(), kLength);
  const Exec exec = instantiate(graph);
  // There are more streams than queues, so some waiter shares the producer's ring.
  std::vector<Stream> streams;
  streams.reserve(9);
  while (streams.size() < 9) streams.push_back(makeStream());
  const Event event = makeEvent();

  Gate gate(streams[0]);
  REQUIRE_OK(hipGraphLaunch(exec, streams[0]));
  unsigned expected = afterChain(0, kLength);
  for (unsigned i = 1; i < streams.size(); ++i) {
    REQUIRE_OK(hipEventRecord(event, streams[i - 1]));
    REQUIRE_OK(hipStreamWaitEvent(streams[i], event, 0));
    appendDigit<<<1, 1, 0, streams[i]>>>(value.data(), i);
    expected = withDigit(expected, i);
  }
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(streams.back()));
  CHECK(value.read()[0] == expected);
}

TEST_CASE("an exec, its graph and its stream can be destroyed with launches in flight") {
  skipOnStock("does not return from these calls until the launches have finished");
  const unsigned length = GENERATE(10U, kRingPackets);
  const DeviceArray<unsigned> values(3);
  Stream stream = makeStream();
  Gate gate(stream);
  {
    const Graph graph = makeGraph();
    addChain(graph, values.data(), length);
    addChain(graph, values.data() + 1, length);
    const Exec exec = instantiate(graph);
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
  }
  REQUIRE_OK(hipStreamDestroy(stream.release()));

  // If the first exec's arguments had been freed, this one's would overwrite them.
  const Graph other = makeGraph();
  addChain(other, values.data() + 2, 2 * length);
  const Exec successor = instantiate(other);
  gate.open();
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(values.read() == std::vector{afterChain(0, length, 2), afterChain(0, length, 2), 0U});
}

TEST_CASE("launches of one exec are ordered across streams") {
  skipOnStock("lets them overlap");
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  hipGraphNode_t node = addKernel(graph, {}, appendDigit, value.data(), 1);
  const Exec exec = instantiate(graph);
  const Stream first = makeStream();
  const Stream second = makeStream();
  const bool hasLaterWork = GENERATE(false, true);

  Gate gate(first);
  REQUIRE_OK(hipGraphLaunch(exec, first));
  std::optional<Gate> laterWork;  // The second launch must not wait for it.
  if (hasLaterWork) laterWork.emplace(first);
  setDigit(exec, node, value.data(), 2);
  REQUIRE_OK(hipGraphLaunch(exec, second));
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(second));
  if (laterWork) laterWork->open();
  REQUIRE_OK(hipStreamSynchronize(first));
  CHECK(value.read()[0] == withDigit(1, 2));
}

TEST_CASE("waiting for a GPU covers its part of a graph that another GPU's stream launched") {
  skipOnStock("runs every node on the stream's GPU");
  requireGpus(2);
  const DeviceArray<unsigned> first;
  const Graph graph = makeGraph();
  hipGraphNode_t atHome = addKernel(graph, {}, appendDigit, first.data(), 1);
  const Stream stream = makeStream();
  REQUIRE_OK(hipSetDevice(1));
  const DeviceArray<unsigned> second;
  addKernel(graph, {atHome}, appendDigit, second.data(), 2);
  const Exec exec = instantiate(graph);

  REQUIRE_OK(hipSetDevice(0));
  Gate gate(stream);
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  const std::jthread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    gate.open();
  });
  REQUIRE_OK(hipSetDevice(1));
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(second.read()[0] == 2);
  REQUIRE_OK(hipSetDevice(0));
}

TEST_CASE("a graph's branches stay off the queue of the only other stream") {
  skipOnStock(kSharesQueues);
  const DeviceArray<int> arrived;
  const DeviceArray<unsigned> values(2);
  const Graph graph = makeGraph();
  for (int branch = 0; branch < 2; ++branch) addChain(graph, values.data() + branch, 2);
  const Exec exec = instantiate(graph);
  const Stream first = makeStream();
  const Stream second = makeStream();
  meet<<<1, 1, 0, first>>>(arrived.data(), 2);
  REQUIRE_OK(hipGraphLaunch(exec, first));
  meet<<<1, 1, 0, second>>>(arrived.data(), 2);
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(values.read() == std::vector(2, afterChain(0, 2)));
}

TEST_CASE("an event wait holds back only the nodes behind it") {
  const DeviceArray<unsigned> value;
  const Stream producer = makeStream();
  const Stream stream = makeStream();
  const Event event = makeEvent();
  const Graph graph = makeGraph();
  hipGraphNode_t before = addKernel(graph, {}, appendDigit, value.data(), 1);
  hipGraphNode_t wait = nullptr;
  REQUIRE_OK(hipGraphAddEventWaitNode(&wait, graph, &before, 1, event));
  addKernel(graph, {wait}, appendDigit, value.data(), 3);
  const Exec exec = instantiate(graph);

  REQUIRE_OK(hipStreamWaitValue32(producer, value.data(), 1, hipStreamWaitValueEq, ~0U));
  appendDigit<<<1, 1, 0, producer>>>(value.data(), 2);
  REQUIRE_OK(hipEventRecord(event, producer));
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(value.read()[0] == withDigit(withDigit(1, 2), 3));
}

TEST_CASE("two threads launch graphs that wait for each other's events") {
  constexpr unsigned kLaunches = 3000;
  const DeviceArray<unsigned> values(2);
  const std::array events = {makeEvent(), makeEvent()};
  const std::array streams = {makeStream(), makeStream()};
  std::vector<Exec> execs;
  for (int side = 0; side < 2; ++side) {
    const Graph graph = makeGraph();
    hipGraphNode_t record = nullptr;
    hipGraphNode_t wait = nullptr;
    REQUIRE_OK(hipGraphAddEventRecordNode(&record, graph, nullptr, 0, events[side]));
    REQUIRE_OK(hipGraphAddEventWaitNode(&wait, graph, &record, 1, events[1 - side]));
    addKernel(graph, {wait}, appendDigit, values.data() + side, 1);
    execs.push_back(instantiate(graph));
  }
  const auto launchMany = [&](int side) {
    for (unsigned i = 0; i < kLaunches; ++i)
      std::ignore = hipGraphLaunch(execs[side], streams[side]);
  };
  std::thread other(launchMany, 1);
  launchMany(0);
  other.join();
  REQUIRE_OK(hipDeviceSynchronize());
  unsigned expected = 0;
  for (unsigned i = 0; i < kLaunches; ++i) expected = withDigit(expected, 1);
  CHECK(values.read() == std::vector(2, expected));
}

TEST_CASE("a pageable copy node does not wait for another stream's kernel") {
  skipOnStock(kSharesQueues);
  const DeviceArray<unsigned> value;
  const unsigned pageable = 5;
  const Graph graph = makeGraph();
  hipGraphNode_t copy = nullptr;
  REQUIRE_OK(hipGraphAddMemcpyNode1D(&copy, graph, nullptr, 0, value.data(), &pageable,
                                     sizeof pageable, hipMemcpyHostToDevice));
  const Exec exec = instantiate(graph);
  // With the null stream they take all four queues.
  const std::array streams = {makeStream(), makeStream(), makeStream()};
  Gate onNull(nullptr);
  Gate first(streams[0]);
  Gate second(streams[1]);
  REQUIRE_OK(hipGraphLaunch(exec, streams[2]));
  REQUIRE_OK(hipStreamSynchronize(streams[2]));
  onNull.open();
  first.open();
  second.open();
  CHECK(value.read()[0] == 5);
}

TEST_CASE("four branches run at the same time") {
  skipOnStock("may give two branches one queue");
  const DeviceArray<int> arrived;
  const Graph graph = makeGraph();
  for (int branch = 0; branch < 4; ++branch) addKernel(graph, {}, meet, arrived.data(), 4);
  launchAndWait(instantiate(graph));
  CHECK(arrived.read()[0] == 4);
}

TEST_CASE("threads launch branching graphs on more streams than there are queues") {
  constexpr unsigned kThreads = 6;
  constexpr unsigned kLength = 30;
  constexpr unsigned kLaunches = 50;
  const DeviceArray<unsigned> values(size_t{kThreads} * 3);
  std::vector<Exec> execs;
  std::vector<Stream> streams;
  for (size_t thread = 0; thread < kThreads; ++thread) {
    const Graph graph = makeGraph();
    for (int chain = 0; chain < 3; ++chain)
      addChain(graph, values.data() + thread * 3 + chain, kLength);
    execs.push_back(instantiate(graph));
    streams.push_back(makeStream());
  }
  std::atomic<int> failures = 0;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (unsigned launch = 0; launch < kLaunches; ++launch) {
        failures += hipGraphLaunch(execs[thread], streams[thread]) != hipSuccess;
      }
    });
  }
  threads.clear();
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(failures == 0);
  CHECK(values.read() == std::vector(size_t{kThreads} * 3, afterChain(0, kLength, kLaunches)));
}

TEST_CASE("edits take no more device memory, however often they are repeated") {
  skipOnStock("keeps the arguments of every edit until the exec is destroyed");
  const DeviceArray<unsigned> value;
  const Graph graph = makeGraph();
  hipGraphNode_t node = addKernel(graph, {}, appendLargeDigit, value.data(), {});
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  constexpr unsigned kEdits = 20'000;  // Their arguments would fill more than the spare slabs.
  const size_t freeBefore = freeDeviceBytes();
  unsigned expected = 0;
  const auto edit = [&](unsigned digit) {
    const KernelParams<unsigned*, LargeDigit> launch(appendLargeDigit, value.data(), {digit});
    REQUIRE_OK(hipGraphExecKernelNodeSetParams(exec, node, &launch.params));
  };

  SECTION("between launches") {
    for (unsigned digit = 0; digit < kEdits; ++digit) {
      edit(digit);
      REQUIRE_OK(hipGraphLaunch(exec, stream));
      expected = withDigit(expected, digit);
      if (digit % 100 == 0) REQUIRE_OK(hipStreamSynchronize(stream));
    }
  }
  SECTION("behind one launch that does not finish") {
    const Gate gate(stream);
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    for (unsigned digit = 0; digit < kEdits; ++digit) edit(digit);
  }
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(freeDeviceBytes() + (size_t{2} << 20) >= freeBefore);
  CHECK(value.read()[0] == expected);
}
