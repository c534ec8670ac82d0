// What waiting costs the host.

#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <latch>

#include "caller.hpp"
#include "pressure.hpp"
#include "threads.hpp"

namespace pressure {
namespace {

// Checks that the other threads come to rest, but for that many which poll, at most each
// millisecond. They may be busy for a while first.
void checkIdle(int64_t pollers = 0) {
  Activity activity;
  const auto isIdle = [&] {
    return activity.spinning == 0 && activity.polling <= pollers &&
           (activity.polling == 0 || activity.switches <= pollers * Activity::kMilliseconds);
  };
  eventually([&] {
    activity = Activity::watch();
    return isIdle();
  });
  CAPTURE(activity);
  CHECK(isIdle());
}

// The call waits behind a gate in the stream.
void checkSleepsIn(hipStream_t stream, const std::function<void()>& call) {
  Gate gate(stream);
  Caller caller(call);
  caller.awaitStandstill();
  checkIdle();
  CHECK(!caller.hasFinished());
  gate.open();
  caller.finish("the wait ends");
}

TEST_CASE("with hipDeviceScheduleBlockingSync, a wait sleeps", "[waiting]") {
  skipOnStockOfRocm(7, "polls");
  const std::string_view awaited = GENERATE("stream", "device", "graph", "copy");
  CAPTURE(awaited);
  REQUIRE_OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  const Word ran;
  const DeviceArray<unsigned> source;
  const Stream stream = makeStream(hipStreamDefault);
  const Exec exec = instantiate(Fork(4, ran).graph);
  checkSleepsIn(stream, [&] {
    unsigned copied = 0;
    if (awaited == "graph") HIP_CALL(hipGraphLaunch, exec, stream);
    if (awaited == "stream" || awaited == "graph") HIP_CALL(hipStreamSynchronize, stream);
    if (awaited == "device") hipshot::tools::checkHip(hipDeviceSynchronize(), "device's wait");
    if (awaited == "copy") HIP_CALL(hipMemcpy, &copied, source.data(), 4, hipMemcpyDeviceToHost);
  });
}

TEST_CASE("a wait for a blocking event sleeps", "[waiting]") {
  skipOnStockOfRocm(7, "spins");
  const Stream stream = makeStream();
  const Event event = makeEvent(hipEventBlockingSync | GENERATE(0, hipEventDisableTiming));
  checkSleepsIn(stream, [&] {
    HIP_CALL(hipEventRecord, event, stream);
    HIP_CALL(hipEventSynchronize, event);
  });
}

TEST_CASE("with hipDeviceScheduleBlockingSync, a caller sleeps at the limit on running ahead",
          "[waiting][HIPSHOT_RUN_AHEAD_KIB=1024]") {
  skipOnStock("polls when it runs out of room");
  REQUIRE_OK(hipSetDeviceFlags(hipDeviceScheduleBlockingSync));
  const Word ran;
  const Stream stream = makeStream();
  checkSleepsIn(stream, [&] {
    for (int i = 0; i < 2000; ++i) launch(stream, addWithBallast, ran.address(), 1, {});
  });
}

TEST_CASE("64 pending value waits take at most one thread", "[waiting]") {
  constexpr unsigned kWaits = 64;
  const bool isOnGpu = GENERATE(false, true);
  CAPTURE(isOnGpu);
  const Word onHost;
  const DeviceArray<unsigned> onGpu;
  unsigned* flag = isOnGpu ? onGpu.data() : onHost.address();
  const Word ran;
  const std::vector<Stream> streams = usedStreams(kWaits);
  const int64_t threadsBefore = otherThreads();
  for (const Stream& stream : streams) {
    REQUIRE_OK(hipStreamWaitValue32(stream, flag, 1, hipStreamWaitValueEq));
    launch(stream, add, ran.address(), 1);
  }
  checkIdle(1);
  // The second is the one that publishes work which had to wait, and starts on first use.
  CHECK(otherThreads() - threadsBefore <= 2);
  CHECK(ran.value() == 0);
  // The host can address an emulated GPU's memory, and needs no queue for that.
  __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
  requireEventually("all waits are over", [&] { return ran.value() == kWaits; });
}

TEST_CASE("a process is idle while work waits behind a held kernel",
          "[waiting][ROC_AQL_QUEUE_SIZE=256]") {
  const std::string_view pending =
      GENERATE("host functions", "more than a ring", "graphs", "hand-overs", "a destroyed exec");
  CAPTURE(pending);
  skipOnStockOfRocm(7, "has a thread that spins");
  if (pending != "host functions") skipOnStock("has the caller wait for room in the ring");
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  const Event event = makeEvent(hipEventDisableTiming);
  const Fork fork(4, ran);
  Exec exec = instantiate(fork.graph);
  const auto addOnHost = [](void* word) {
    __atomic_fetch_add(static_cast<unsigned*>(word), 1, __ATOMIC_RELEASE);
  };

  Gate gate(streams[0]);
  unsigned expected = 0;
  const auto repeat = [&](unsigned rounds, unsigned amount, const std::function<void()>& round) {
    for (unsigned i = 0; i < rounds; ++i) round();
    expected += rounds * amount;
  };
  if (pending == "host functions") {
    repeat(16, 1, [&] { HIP_CALL(hipLaunchHostFunc, streams[0], addOnHost, ran.address()); });
  } else if (pending == "more than a ring") {
    repeat(1000, 1, [&] { launch(streams[0], add, ran.address(), 1); });
  } else if (pending == "hand-overs") {
    repeat(500, 1, [&] {
      handOver(streams[0], event, streams[1]);
      launch(streams[1], add, ran.address(), 1);
      handOver(streams[1], event, streams[0]);
    });
  } else {
    repeat(pending == "graphs" ? 100 : 1, fork.kernels,
           [&] { HIP_CALL(hipGraphLaunch, exec, streams[0]); });
    if (pending == "a destroyed exec") REQUIRE_OK(hipGraphExecDestroy(exec.release()));
  }
  checkIdle();
  CHECK(ran.value() == 0);
  gate.open();
  requireEventually("the work runs unprompted", [&] { return ran.value() == expected; });
}

TEST_CASE("a process is idle while a host function waits, with work behind it", "[waiting]") {
  const Word ran;
  const std::vector<Stream> streams = usedStreams(2);
  const Event event = makeEvent(hipEventDisableTiming);
  std::latch released(1);
  const auto awaitRelease = [](void* latch) { static_cast<std::latch*>(latch)->wait(); };
  REQUIRE_OK(hipLaunchHostFunc(streams[0], awaitRelease, &released));
  handOver(streams[0], event, streams[1]);
  launch(streams[1], add, ran.address(), 1);
  checkIdle();
  CHECK(ran.value() == 0);
  released.count_down();
  requireEventually("the work runs unprompted", [&] { return ran.value() == 1; });
}

TEST_CASE("hand-overs behind a host function do not each wake a thread", "[waiting]") {
  constexpr unsigned kRounds = 1000;
  const Word ran;
  const Word seen;
  const std::vector<Stream> streams = usedStreams(2);
  const Event event = makeEvent(hipEventDisableTiming);
  Gate gate(streams[0]);
  REQUIRE_OK(hipLaunchHostFunc(streams[0], [](void*) {}, nullptr));
  Caller rounds(
      [&] {
        launch(streams[0], add, ran.address(), 1);
        handOver(streams[0], event, streams[1]);
        launch(streams[1], copyWord, seen.address(), ran.address());
        handOver(streams[1], event, streams[0]);
      },
      kRounds);
  rounds.awaitStandstill();
  const int64_t before = sleepsOfOtherThreads();
  gate.open();
  rounds.finish("all rounds are submitted");
  requireEventually("all rounds have run", [&] { return seen.value() == kRounds; });
  CHECK(sleepsOfOtherThreads() - before < kRounds / 10);
}

TEST_CASE("a pageable upload behind a held kernel returns, having read its source", "[waiting]") {
  skipOnStockOfRocm(6, "waits for the stream");
  const size_t bytes = GENERATE(64 << 10, 512 << 10);
  CAPTURE(bytes);
  const DeviceArray<unsigned> first(bytes / sizeof(unsigned));
  const DeviceArray<unsigned> second(bytes / sizeof(unsigned));
  std::vector<unsigned> source(bytes / sizeof(unsigned), 1);
  const Stream stream = makeStream();

  Gate gate(stream);
  Caller([&] {
    HIP_CALL(hipMemcpyAsync, first.data(), source.data(), bytes, hipMemcpyHostToDevice, stream);
    std::ranges::fill(source, 2);
    HIP_CALL(hipMemcpyAsync, second.data(), source.data(), bytes, hipMemcpyHostToDevice, stream);
    std::ranges::fill(source, 3);
  }).finish("the uploads return");
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(std::ranges::count(first.read(), 1) == std::ssize(source));
  CHECK(std::ranges::count(second.read(), 2) == std::ssize(source));
}

}  // namespace
}  // namespace pressure
