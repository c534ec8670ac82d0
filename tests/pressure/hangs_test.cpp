// Programs that hang or starve if the runtime orders work that they left independent.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <deque>
#include <thread>

#include "caller.hpp"
#include "pressure.hpp"

namespace pressure {
namespace {

constexpr uint64_t kSlowTicks = 2000;  // 20 µs, which makes the GPU slower than the host

TEST_CASE("streams that hand a graph's allocation to and fro get past the limit on running ahead",
          "[hangs][HIPSHOT_RUN_AHEAD_KIB=1024][ROC_AQL_QUEUE_SIZE=256]") {
  constexpr uint64_t kRoundsAtLimit = 1000;
  const unsigned launches = GENERATE(1, 2, 3, 4);
  CAPTURE(launches);
  const Word ran;
  const Stream a = makeStream();
  const Stream b = makeStream();
  const Event event = makeEvent(hipEventDisableTiming);
  void* memory = nullptr;
  const Graph graph = capture(a, [&] {
    REQUIRE_OK(hipMallocAsync(&memory, 4096, a));
    launch(a, addSlowly, ran.address(), kSlowTicks);
  });
  Exec exec;
  REQUIRE_OK(
      hipGraphInstantiateWithFlags(exec.out(), graph, hipGraphInstantiateFlagAutoFreeOnLaunch));

  Gate gate(a);
  Caller loop(
      [&] {
        for (unsigned i = 0; i < launches; ++i) HIP_CALL(hipGraphLaunch, exec, a);
        handOver(a, event, b);
        HIP_CALL(hipFreeAsync, memory, b);
        handOver(b, event, a);
      },
      1'000'000);
  loop.awaitStandstill();
  loop.limitTo(loop.roundsDone() + kRoundsAtLimit);
  gate.open();
  loop.finish("the loop goes on");
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(ran.value() == launches * loop.roundsDone());
}

// A host function that stays until a word is set.
struct Waiter {
  hipGraphNode_t addTo(hipGraph_t graph, const Nodes& after) {
    const hipHostNodeParams params = {[](void* self) { static_cast<Waiter*>(self)->run(); }, this};
    hipGraphNode_t node = nullptr;
    REQUIRE_OK(hipGraphAddHostNode(&node, graph, after.data(), after.size(), &params));
    return node;
  }

  void run() const {
    started.set(1);
    while (awaited.value() == 0) std::this_thread::yield();
  }

  const Word& awaited;
  const Word started{};
};

TEST_CASE("a host node holds up only what depends on it", "[hangs]") {
  skipOnStock("runs one host function at a time");
  constexpr size_t kBranches = 4;
  // The branches end in the order of their words, whichever is placed first.
  const bool isReversed = GENERATE(false, true);
  const std::array<Word, kBranches + 1> words;
  const Word ran;
  const Graph graph = makeGraph();
  const Nodes root = addBranches(graph, {}, 1, 1, ran);
  std::deque<Waiter> waiters;
  for (size_t branch = 0; branch < kBranches; ++branch) {
    const size_t turn = isReversed ? kBranches - 1 - branch : branch;
    Waiter& waiter = waiters.emplace_back(words[turn]);
    addKernel(graph, {waiter.addTo(graph, root)}, add, words[turn + 1].address(), 1U);
  }
  const Exec exec = instantiate(graph);
  const Stream stream = makeStream();
  REQUIRE_OK(hipGraphLaunch(exec, stream));

  requireEventually("all host nodes run at once", [&] {
    return std::ranges::all_of(waiters,
                               [](const Waiter& waiter) { return waiter.started.value(); });
  });
  CHECK(words[1].value() == 0);
  words[0].set(1);
  requireFinishes(stream, "each branch lets the next one go on");
  CHECK(words.back().value() == 1);
}

TEST_CASE("streams that share a queue enter it in the order of their calls",
          "[hangs][GPU_MAX_HW_QUEUES=1][ROC_AQL_QUEUE_SIZE=256]") {
  const bool fillsRing = GENERATE(false, true);
  CAPTURE(fillsRing);
  const Word flag;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  if (fillsRing) {
    for (int i = 0; i < 2000; ++i) launch(streams[0], addSlowly, ran.address(), kSlowTicks);
  } else {
    const auto dawdle = [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
    REQUIRE_OK(hipLaunchHostFunc(streams[0], dawdle, nullptr));
  }
  launch(streams[0], add, flag.address(), 1);
  launch(streams[1], spinUntil, flag.address(), 1);
  requireFinishes(streams[1], "the kernel that spins has come after the one that releases it");
}

TEST_CASE("a host function can wait for later work that shares its queue",
          "[hangs][GPU_MAX_HW_QUEUES=1]") {
  skipOnStock("holds up the whole queue");
  const Word flag;
  const std::vector<Stream> streams = usedStreams(2);
  Waiter waiter = {flag};
  REQUIRE_OK(hipLaunchHostFunc(
      streams[0], [](void* self) { static_cast<Waiter*>(self)->run(); }, &waiter));
  launch(streams[1], add, flag.address(), 1);
  requireFinishes(streams[0], "the later work has passed the function");
  CHECK(flag.value() == 1);
}

// One stream floods its ring, and early on a graph is launched in another. The graph ends by
// copying how many kernels of the flood have run.
void checkNotStarved(unsigned branches, size_t otherStream) {
  constexpr unsigned kRing = 256;
  constexpr unsigned kBefore = 4 * kRing;
  constexpr unsigned kFlood = 20'000;
  const Word flooded;
  const Word ran;
  const Word seen;
  const std::vector<Stream> streams = usedStreams(otherStream + 1);
  const Graph graph = makeGraph();
  addKernel(graph, addBranches(graph, {}, branches, 25, ran), copyWord, seen.address(),
            flooded.address());
  const Exec exec = instantiate(graph);

  Gate gate(streams[0]);
  Caller flood(
      [&, round = 0U]() mutable {
        launch(streams[0], addSlowly, flooded.address(), kSlowTicks);
        if (++round == kBefore) HIP_CALL(hipGraphLaunch, exec, streams[otherStream]);
      },
      kFlood);
  flood.awaitStandstill();
  gate.open();
  flood.finish("the flood is submitted");
  // A thread that waited in a call of HIP's might publish the graph itself, out of turn.
  requireEventually("the flood has run", [&] { return flooded.value() == kFlood; });
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(ran.value() == branches * 25);
  // A graph may be published in parts, and each part may have to take its turn at the ring.
  CHECK(seen.value() <= kBefore + 16 * kRing);
}

TEST_CASE("a graph of four branches does not wait for a flood that comes after it",
          "[hangs][ROC_AQL_QUEUE_SIZE=256]") {
  checkNotStarved(4, 1);
}

TEST_CASE("a chain does not wait for a flood that comes after it in the only queue",
          "[hangs][ROC_AQL_QUEUE_SIZE=256][GPU_MAX_HW_QUEUES=1]") {
  checkNotStarved(1, 4);
}

TEST_CASE("with eight queues, kernels in six streams all run at once",
          "[hangs][GPU_MAX_HW_QUEUES=8]") {
  const Word arrivals;
  const std::vector<Stream> streams = usedStreams(6);
  for (const Stream& stream : streams) launch(stream, meet, arrivals.address(), 6);
  requireEventually("all six run", [&] { return arrivals.value() == 6; });
}

TEST_CASE("a graph behind a spinning kernel does not hold up the kernel that releases it",
          "[hangs]") {
  const unsigned branches = GENERATE(2, 3, 4, 8);
  const bool hasOneRoot = GENERATE(false, true);
  CAPTURE(branches, hasOneRoot);
  const Word released;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  const Graph graph = makeGraph();
  addBranches(graph, addBranches(graph, {}, hasOneRoot ? 1 : 0, 1, ran), branches, 8, ran);
  const Exec exec = instantiate(graph);

  launch(streams[0], spinUntil, released.address(), 1);
  REQUIRE_OK(hipGraphLaunch(exec, streams[0]));
  allowOvertaking();
  CHECK(ran.value() == 0);
  launch(streams[1], add, released.address(), 1);
  requireFinishes(streams[0], "the graph has run");
  CHECK(ran.value() == branches * 8 + (hasOneRoot ? 1 : 0));
}

TEST_CASE("two graphs whose first kernels wait for each other go on to fork in four", "[hangs]") {
  const Word arrivals;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  const Graph graph = makeGraph();
  addBranches(graph, {addKernel(graph, {}, meet, arrivals.address(), 2U)}, 4, 8, ran);
  const Exec first = instantiate(graph);
  const Exec second = instantiate(graph);
  for (unsigned round = 1; round <= 3; ++round) {
    CAPTURE(round);
    arrivals.set(0);
    REQUIRE_OK(hipGraphLaunch(first, streams[0]));
    REQUIRE_OK(hipGraphLaunch(second, streams[1]));
    for (const Stream& stream : streams) requireFinishes(stream, "both graphs have run");
    REQUIRE_OK(hipDeviceSynchronize());
    CHECK(ran.value() == round * 2 * 4 * 8);
  }
}

TEST_CASE("any of eight other streams can set the word that a kernel spins on", "[hangs]") {
  skipOnStockOfRocm(7, "hangs when the setter shares the spinning kernel's queue");
  const std::string_view kind = GENERATE("copy", "fill", "kernel");
  if (kind != "copy") skipOnStock("runs these in a queue that the spinning kernel may share");
  const DeviceArray<unsigned> word;
  const Word source;
  const std::vector<Stream> streams = usedStreams(9);
  for (unsigned turn = 1; turn < streams.size(); ++turn) {
    CAPTURE(kind, turn);
    hipStream_t setter = streams[turn];
    source.set(turn);
    launch(streams[0], spinUntil, word.data(), turn);
    if (kind == "copy") {
      REQUIRE_OK(hipMemcpyAsync(word.data(), source.address(), 4, hipMemcpyHostToDevice, setter));
    }
    if (kind == "fill")
      REQUIRE_OK(hipMemsetD32Async(word.data(), static_cast<int>(turn), 1, setter));
    if (kind == "kernel") launch(setter, add, word.data(), 1);
    requireFinishes(streams[0], "the spinning kernel ends");
    REQUIRE_OK(hipStreamSynchronize(setter));
  }
}

void checkGridsAreIndependent() {
  skipOnStock("hangs");
  const bool isGraph = GENERATE(false, true);
  const bool waitsOnHost = GENERATE(false, true);
  CAPTURE(isGraph, waitsOnHost);
  const Word flag;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  const Graph graph = capture(streams[0], [&] { launchGrid(streams[0], ran); });
  const Exec execs[] = {instantiate(graph), instantiate(graph)};
  const auto submitGrid = [&](size_t i) {
    isGraph ? HIP_CALL(hipGraphLaunch, execs[i], streams[i]) : launchGrid(streams[i], ran);
  };

  if (waitsOnHost) {
    const auto awaitFlag = [](void* word) {
      while (static_cast<const Word*>(word)->value() == 0) allowOvertaking();
    };
    REQUIRE_OK(hipLaunchHostFunc(streams[0], awaitFlag, const_cast<Word*>(&flag)));
  } else {
    REQUIRE_OK(hipStreamWaitValue32(streams[0], flag.address(), 1, hipStreamWaitValueEq));
  }
  submitGrid(0);
  submitGrid(1);
  REQUIRE_OK(hipStreamWriteValue32(streams[1], flag.address(), 1, 0));
  for (const Stream& stream : streams) requireFinishes(stream, "both grids have run");
  CHECK(ran.value() == 2 * kGridBlocks);
}

TEST_CASE("on gfx942, a cooperative grid that is held up does not hold up another stream's",
          "[hangs][HIPSHOT_EMULATE=gfx942]") {
  checkGridsAreIndependent();
}

TEST_CASE("on gfx90a, a cooperative grid that is held up does not hold up another stream's",
          "[hangs][HIPSHOT_EMULATE=gfx90a]") {
  checkGridsAreIndependent();
}

TEST_CASE("a graph on two other GPUs does not hold up a wait for this one",
          "[hangs][HIPSHOT_EMULATE=gpus=3]") {
  skipOnStockOfRocm(7, "gives one GPU the other's code");
  const std::string_view call = GENERATE("hipDeviceSynchronize", "hipFree");
  CAPTURE(call);
  const Word released;
  const Word ran;
  void* memory = nullptr;
  REQUIRE_OK(hipSetDevice(0));
  REQUIRE_OK(hipMalloc(&memory, 4096));
  REQUIRE_OK(hipSetDevice(2));
  const Stream there = makeStream();
  REQUIRE_OK(hipSetDevice(1));
  const Stream home = makeStream();
  const Event forked = makeEvent(hipEventDisableTiming);
  const Graph graph = capture(home, [&] {
    launch(home, spinUntil, released.address(), 1);
    handOver(home, forked, there);
    REQUIRE_OK(hipSetDevice(2));
    launch(there, add, ran.address(), 1);
    handOver(there, makeEvent(hipEventDisableTiming), home);
    REQUIRE_OK(hipSetDevice(1));
  });
  const Exec exec = instantiate(graph);
  REQUIRE_OK(hipGraphLaunch(exec, home));

  Caller([&] {
    HIP_CALL(hipSetDevice, 0);
    hipshot::tools::checkHip(call == "hipFree" ? hipFree(memory) : hipDeviceSynchronize(), "wait");
  }).finish("the call on GPU 0 returns");
  CHECK(ran.value() == 0);
  released.set(1);
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(ran.value() == 1);
}

}  // namespace
}  // namespace pressure
