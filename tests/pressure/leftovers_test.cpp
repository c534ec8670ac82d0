// Streams that are gone leave no memory, signal or hardware queue behind.

#include "caller.hpp"
#include "footprint.hpp"
#include "pressure.hpp"

namespace pressure {
namespace {

// What a runtime may keep for reuse, however many streams there have been.
constexpr Footprint kSpares = {.bytes = 6 * kMiB, .signals = 512, .queues = 0};

// Has the runtime create all that ordinary streams share.
Footprint footprintWhenWarm() {
  const Word word;
  const Exec exec = instantiate(Fork(4, word).graph);
  const std::vector<Stream> streams = usedStreams(8);
  for (const Stream& stream : streams) REQUIRE_OK(hipGraphLaunch(exec, stream));
  launch(nullptr, add, word.address(), 1);
  REQUIRE_OK(hipDeviceSynchronize());
  return Footprint::now();
}

TEST_CASE("four thousand streams at once leave nothing", "[leftovers]") {
  const Footprint before = footprintWhenWarm();
  usedStreams(runsOnStock() ? 400 : 4000);  // Stock takes milliseconds for each.
  checkReturnsTo(before, kSpares);
}

TEST_CASE("streams that are destroyed with work in flight leave nothing", "[leftovers]") {
  constexpr unsigned kStreams = 1000;
  const Word ran;
  const Stream held = makeStream();
  const Event released = makeEvent(hipEventDisableTiming);
  const Footprint before = footprintWhenWarm();

  Gate gate(held);
  REQUIRE_OK(hipEventRecord(released, held));
  Caller loop(
      [&] {
        hipStream_t stream = nullptr;
        HIP_CALL(hipStreamCreateWithFlags, &stream, hipStreamNonBlocking);
        HIP_CALL(hipStreamWaitEvent, stream, released, 0);
        launch(stream, add, ran.address(), 1);
        HIP_CALL(hipStreamDestroy, stream);
      },
      kStreams);
  loop.awaitStandstill();
  gate.open();
  loop.finish("all streams are destroyed");
  requireEventually("their work has run", [&] { return ran.value() == kStreams; });
  checkReturnsTo(before, kSpares);
}

TEST_CASE("masked streams take their queues with them", "[leftovers]") {
  constexpr unsigned kStreams = 32;
  const Word ran;
  const Fork fork(4, ran);
  const Exec exec = instantiate(fork.graph);
  launchAndWait(exec);
  const Footprint before = footprintWhenWarm();
  {
    std::vector<Stream> streams;
    streams.reserve(kStreams);
    for (unsigned i = 0; i < kStreams; ++i) {
      REQUIRE_OK(hipGraphLaunch(exec, streams.emplace_back(maskedStream(1 + i % 15))));
      REQUIRE_OK(hipDeviceSynchronize());
    }
    CHECK((Footprint::now() - before).queues >= kStreams);
  }
  CHECK(ran.value() == (1 + kStreams) * fork.kernels);
  checkReturnsTo(before, kSpares);
}

TEST_CASE("a reset takes the device's streams with it", "[leftovers]") {
  const auto useStreamsAndReset = [] {
    for (Stream& stream : usedStreams(8)) stream.release();
    REQUIRE_OK(hipDeviceReset());
  };
  useStreamsAndReset();
  const Footprint before = Footprint::now();
  const int resets = runsOnStock() ? 50 : 500;  // Stock takes milliseconds for each stream.
  for (int i = 0; i < resets; ++i) useStreamsAndReset();
  checkReturnsTo(before, kSpares);
}

}  // namespace
}  // namespace pressure
