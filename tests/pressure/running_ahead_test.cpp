// A host that submits without end to a GPU that is held up.

#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>

#include "caller.hpp"
#include "footprint.hpp"
#include "pressure.hpp"

namespace pressure {
namespace {

constexpr uint64_t kEndless = 1'000'000;

// The limit that the case's environment sets.
Footprint limitOnRunningAhead() {
  constexpr Footprint kDefault = {.bytes = 128 * kMiB, .signals = 50'000};
  const char* setting = std::getenv("HIPSHOT_RUN_AHEAD_KIB");
  const int64_t bytes = setting != nullptr ? 1024 * std::stoll(setting) : kDefault.bytes;
  return {.bytes = bytes, .signals = kDefault.signals * bytes / kDefault.bytes};
}

// Each round adds `perRound` to the word, in one of the streams. Checks that the rounds are held up
// within the limit, go on once the GPU does, and give back what they took, but for `bytesInUse`.
void checkBounded(const std::vector<Stream>& streams, const Word& word, unsigned perRound,
                  const std::function<void(hipStream_t)>& round, int64_t bytesInUse = 0) {
  constexpr int64_t kQueues = 4;
  constexpr int64_t kSpareBytes = 4 * kMiB;
  constexpr int64_t kSpareSignals = 512;
  const Footprint limit = limitOnRunningAhead();
  // Memory is taken in whole blocks, and its allocators have overheads of their own.
  const Footprint allowed = {limit.bytes * 3 / 2 + kSpareBytes, limit.signals + kSpareSignals,
                             kQueues};
  for (const Stream& stream : streams) round(stream);
  REQUIRE_OK(hipDeviceSynchronize());
  word.set(0);
  const Word released;
  const Footprint before = Footprint::now();

  for (const Stream& stream : streams) launch(stream, spinUntil, released.address(), 1);
  std::vector<std::unique_ptr<Caller>> callers;
  callers.reserve(streams.size());
  for (const Stream& stream : streams) {
    callers.push_back(std::make_unique<Caller>([&] { round(stream); }, kEndless));
  }
  for (const auto& caller : callers) {
    caller->awaitStandstill([&] { return !(Footprint::now() - before).isWithin(allowed); });
  }
  const Footprint taken = Footprint::now() - before;
  // As many rounds again follow at the limit, unless there is none.
  for (const auto& caller : callers) {
    caller->limitTo(taken.isWithin(allowed) ? 2 * caller->roundsDone() + 1 : 0);
  }
  CAPTURE(taken, allowed, callers.front()->roundsDone());
  CHECK(taken.isWithin(allowed));
  CHECK(word.value() == 0);

  released.set(1);
  uint64_t rounds = 0;
  for (const auto& caller : callers) {
    caller->finish("the caller goes on");
    rounds += caller->roundsDone();
  }
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(word.value() == rounds * perRound);
  checkReturnsTo(before, {kSpareBytes + limit.bytes / 8 + bytesInUse, kSpareSignals, kQueues});
}

void checkLargeArgumentsAreBounded(size_t streams) {
  const Word word;
  checkBounded(usedStreams(streams), word, 1,
               [&](hipStream_t stream) { launch(stream, addWithBallast, word.address(), 1, {}); });
}

// Each kernel adds one. Chains of different versions differ in every kernel's arguments.
Graph chainWithBallast(const Word& word, unsigned length, char version = 0) {
  Graph graph = makeGraph();
  Nodes last;
  for (unsigned i = 0; i < length; ++i) {
    last = {addKernel(graph, last, addWithBallast, word.address(), 1U, Ballast{{version}})};
  }
  return graph;
}

TEST_CASE("launches with large arguments stop at the default limit", "[running_ahead]") {
  checkLargeArgumentsAreBounded(1);
}

TEST_CASE("the limit is for the process, however many streams run ahead",
          "[running_ahead][HIPSHOT_RUN_AHEAD_KIB=16384]") {
  skipOnStock("keeps what each stream took");
  checkLargeArgumentsAreBounded(4);
}

TEST_CASE("launches of a branching graph stop at the limit",
          "[running_ahead][HIPSHOT_RUN_AHEAD_KIB=16384]") {
  skipOnStock("keeps what they took");
  const Word word;
  const Fork fork(4, word);
  const Exec exec = instantiate(fork.graph);
  checkBounded(usedStreams(1), word, fork.kernels,
               [&](hipStream_t stream) { HIP_CALL(hipGraphLaunch, exec, stream); });
}

// These two take device memory, of which ROCr keeps spare twice the blocks that are in use. Only
// the default limit is far enough above that.
TEST_CASE("updates and launches stop at the limit", "[running_ahead]") {
  skipOnStock("has no such limit");
  constexpr unsigned kLength = 16;
  const Word word;
  const Graph graphs[] = {chainWithBallast(word, kLength, 0), chainWithBallast(word, kLength, 1)};
  const Exec exec = instantiate(graphs[0]);
  unsigned version = 0;
  const auto round = [&](hipStream_t stream) {
    hipGraphNode_t culprit = nullptr;
    hipGraphExecUpdateResult result{};
    HIP_CALL(hipGraphExecUpdate, exec, graphs[++version % 2], &culprit, &result);
    HIP_CALL(hipGraphLaunch, exec, stream);
  };
  // The exec keeps its arguments and the last ones that it replaced, in up to five slabs. Each can
  // end up in a block of ROCr's of its own, and ROCr caches two free blocks for each that is in
  // use.
  constexpr int64_t kBlockBytes = 2 * kMiB;
  checkBounded(usedStreams(1), word, kLength, round, kBlockBytes * 3 * 5);
}

TEST_CASE("execs that are instantiated, launched and destroyed stop at the limit",
          "[running_ahead]") {
  skipOnStock("has no such limit");
  constexpr unsigned kLength = 16;
  const Word word;
  const Graph graph = chainWithBallast(word, kLength);
  checkBounded(usedStreams(1), word, kLength, [&](hipStream_t stream) {
    hipGraphExec_t exec = nullptr;
    HIP_CALL(hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
    HIP_CALL(hipGraphLaunch, exec, stream);
    HIP_CALL(hipGraphExecDestroy, exec);
  });
}

TEST_CASE("event records and waits stop at the limit",
          "[running_ahead][HIPSHOT_RUN_AHEAD_KIB=16384]") {
  skipOnStock("has no such limit");
  const Word word;
  const Stream follower = makeStream();
  const Event event = makeEvent();
  checkBounded(usedStreams(1), word, 1, [&](hipStream_t stream) {
    handOver(stream, event, follower);
    launch(follower, add, word.address(), 1);
  });
}

TEST_CASE("one launch of any size returns while another stream is held at the limit",
          "[running_ahead][HIPSHOT_RUN_AHEAD_KIB=1024]") {
  skipOnStock("waits when a ring is full");
  const std::string_view kind = GENERATE("kernel", "long chain", "many forks", "large arguments");
  CAPTURE(kind);
  const Word released;
  const Word flooded;
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  // Each graph is past the limit on its own: in packets, in signals or in bytes.
  const Graph graph = kind == "large arguments" ? chainWithBallast(ran, 1000) : makeGraph();
  if (kind == "long chain") addBranches(graph, {}, 1, 20'000, ran);
  Nodes last;
  for (unsigned i = 0; kind == "many forks" && i < 500; ++i) {
    last = addBranches(graph, addBranches(graph, last, 2, 1, ran), 1, 1, ran);
  }
  size_t kernels = 0;
  REQUIRE_OK(hipGraphGetNodes(graph, nullptr, &kernels));
  const Exec exec = instantiate(graph);

  for (const Stream& stream : streams) launch(stream, spinUntil, released.address(), 1);
  constexpr uint64_t kFarPastLimit = 10'000;
  Caller flood([&] { launch(streams[0], addWithBallast, flooded.address(), 1, {}); },
               kFarPastLimit);
  flood.awaitStandstill();
  Caller([&] {
    kind == "kernel" ? launch(streams[1], addWithBallast, ran.address(), 1, {})
                     : HIP_CALL(hipGraphLaunch, exec, streams[1]);
  }).finish("the launch in the other stream returns");
  CHECK(flood.roundsDone() < kFarPastLimit);

  flood.limitTo(0);
  released.set(1);
  flood.finish("the flood goes on");
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(flooded.value() == flood.roundsDone());
  CHECK(ran.value() == (kind == "kernel" ? 1 : kernels));
}

}  // namespace
}  // namespace pressure
