// Which hardware queues there are, and which of them work goes to.

#include <catch2/generators/catch_generators.hpp>

#include "footprint.hpp"
#include "pressure.hpp"
#include "threads.hpp"

namespace pressure {
namespace {

// Busy streams and a forked graph use that many queues, and no more.
void checkQueueCount(unsigned queues) {
  const Word arrivals;
  const std::vector<Stream> streams = usedStreams(12);
  for (unsigned i = 0; i < queues; ++i) launch(streams[i], meet, arrivals.address(), queues);
  requireEventually("a kernel runs in each queue", [&] { return arrivals.value() == queues; });
  // By default, a graph's side lanes would stay off the queues of streams that may still be busy.
  REQUIRE_OK(hipDeviceSynchronize());

  // Each branch's kernel sees the root's result, and the last one sees all the branches'.
  constexpr unsigned kBranches = 6;
  const Word root;
  const Word branches;
  const Word seenByBranch;
  const Word seenByLast;
  const Graph graph = makeGraph();
  const Nodes first = addBranches(graph, {}, 1, Fork::kLength, root);
  Nodes ends = addBranches(graph, first, kBranches, Fork::kLength, branches);
  ends.push_back(addKernel(graph, first, copyWord, seenByBranch.address(), root.address()));
  addKernel(graph, ends, copyWord, seenByLast.address(), branches.address());
  const Exec exec = instantiate(graph);
  for (unsigned launches = 1; launches <= streams.size(); ++launches) {
    REQUIRE_OK(hipGraphLaunch(exec, streams[launches - 1]));
    requireFinishes(streams[launches - 1], "the graph has run");
    CHECK(seenByBranch.value() == launches * Fork::kLength);
    CHECK(seenByLast.value() == launches * Fork::kLength * kBranches);
  }
  launch(nullptr, add, root.address(), 1);
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(Footprint::now().queues == queues);
}

TEST_CASE("there are four queues by default", "[queues]") { checkQueueCount(4); }
TEST_CASE("there can be one queue", "[queues][GPU_MAX_HW_QUEUES=1]") { checkQueueCount(1); }
TEST_CASE("there can be two queues", "[queues][GPU_MAX_HW_QUEUES=2]") { checkQueueCount(2); }
TEST_CASE("there can be three queues", "[queues][GPU_MAX_HW_QUEUES=3]") { checkQueueCount(3); }
TEST_CASE("there can be ten queues", "[queues][GPU_MAX_HW_QUEUES=10]") { checkQueueCount(10); }

// Runs a kernel to its end in each stream that `isHeld` does not name.
void checkOthersRun(const std::vector<Stream>& streams, const Word& ran,
                    const std::function<bool(size_t)>& isHeld) {
  for (size_t stream = 0; stream < streams.size(); ++stream) {
    if (isHeld(stream)) continue;
    CAPTURE(stream);
    const unsigned before = ran.value();
    launch(streams[stream], add, ran.address(), 1);
    requireFinishes(streams[stream], "an unrelated stream has run its kernel");
    CHECK(ran.value() == before + 1);
  }
}

TEST_CASE("an idle stream moves to the least busy queue", "[queues]") {
  skipOnStock("keeps a stream's queue for life");
  // With a stride of four, the three that are held start out in one queue.
  const size_t stride = GENERATE(1, 4);
  CAPTURE(stride);
  const Word arrivals;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(12);
  for (size_t i = 0; i < 3; ++i) launch(streams[i * stride], meet, arrivals.address(), 4);
  requireEventually("three kernels hold a queue each", [&] { return arrivals.value() == 3; });
  checkOthersRun(streams, ran, [&](size_t i) { return i % stride == 0 && i / stride < 3; });
  arrivals.set(4);
}

TEST_CASE("a graph that is still waiting holds up no unrelated stream", "[queues]") {
  skipOnStock("lets the branches wait in every queue");
  const std::string_view waitsFor = GENERATE("its stream", "another stream", "its first kernel");
  CAPTURE(waitsFor);
  const Word released;
  const Word inGraph;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(10);
  const Event event = makeEvent(hipEventDisableTiming);
  const Graph graph = makeGraph();
  Nodes first;
  if (waitsFor == "its first kernel") {
    first = {addKernel(graph, {}, spinUntil, released.address(), 1U)};
  }
  addBranches(graph, addBranches(graph, first, 4, Fork::kLength, inGraph), 1, 1, inGraph);
  const Exec exec = instantiate(graph);

  if (waitsFor == "its stream") launch(streams[0], spinUntil, released.address(), 1);
  if (waitsFor == "another stream") {
    launch(streams[1], spinUntil, released.address(), 1);
    handOver(streams[1], event, streams[0]);
  }
  constexpr unsigned kLaunches = 3;
  for (unsigned i = 0; i < kLaunches; ++i) REQUIRE_OK(hipGraphLaunch(exec, streams[0]));
  checkOthersRun(streams, ran, [](size_t i) { return i < 2; });
  CHECK(inGraph.value() == 0);
  released.set(1);
  requireFinishes(streams[0], "the graph has run");
  CHECK(inGraph.value() == kLaunches * (4 * Fork::kLength + 1));
}

TEST_CASE("on gfx942, a cooperative grid runs in the cooperative queue",
          "[queues][HIPSHOT_EMULATE=gfx942]") {
  const bool isGraph = GENERATE(false, true);
  const bool isMasked = GENERATE(false, true);
  CAPTURE(isGraph, isMasked);
  const Word ran;
  const Stream stream = isMasked ? maskedStream(1) : makeStream();
  const uint64_t before = packetsInCooperativeQueue();
  if (isGraph) {
    const Exec exec = instantiate(capture(stream, [&] { launchGrid(stream, ran); }));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
  } else {
    launchGrid(stream, ran);
  }
  requireFinishes(stream, "the grid has run");
  CHECK(ran.value() == kGridBlocks);
  CHECK(packetsInCooperativeQueue() > before);
}

// A query that waited for the kernel would give the core away, by yielding or by sleeping. Only a
// strict GPU takes a packet out of its ring while the kernel still runs, as a real one does.
TEST_CASE("hipStreamQuery does not wait for a running kernel", "[queues][HIPSHOT_EMULATE=strict]") {
  constexpr unsigned kQueries = 10;
  const Word arrivals;
  const std::vector<Stream> streams = usedStreams(1);
  const auto pauses = [] { return yieldsOfThisThread() + ThreadState::of(thisThread()).sleeps; };
  int64_t queriesThatPaused = 0;
  for (unsigned i = 0; i < kQueries; ++i) {
    arrivals.set(0);
    launch(streams[0], meet, arrivals.address(), 2);
    requireEventually("the kernel runs", [&] { return arrivals.value() == 1; });
    allowOvertaking();
    const int64_t before = pauses();
    const hipError_t answer = hipStreamQuery(streams[0]);
    queriesThatPaused += pauses() != before ? 1 : 0;
    CHECK(answer == hipErrorNotReady);
    arrivals.set(2);
    requireFinishes(streams[0], "the kernel has ended");
  }
  // A few may meet a lock that is taken, or a page that is not mapped yet.
  CHECK(queriesThatPaused < kQueries / 2);
}

}  // namespace
}  // namespace pressure
