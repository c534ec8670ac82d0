#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <thread>

#include "digits.hpp"

using namespace test;
using namespace std::chrono_literals;

TEST_CASE("an event that was never recorded has finished, and has no time") {
  const Event event = makeEvent();
  float milliseconds = 0;
  CHECK(hipEventQuery(event) == hipSuccess);
  CHECK(hipEventSynchronize(event) == hipSuccess);
  CHECK(hipStreamWaitEvent(nullptr, event) == hipSuccess);
  CHECK(hipEventElapsedTime(&milliseconds, event, event) == hipErrorInvalidHandle);
}

TEST_CASE("flags that are unknown or contradict each other are refused") {
  Event event;
  const unsigned flags = GENERATE(as<unsigned>{}, 0x100, hipEventInterprocess,
                                  hipEventReleaseToDevice | hipEventReleaseToSystem);
  CHECK(hipEventCreateWithFlags(event.out(), flags) == hipErrorInvalidValue);
}

TEST_CASE("an event finishes with the work before its record, whatever follows") {
  const Stream stream = makeStream();
  const Event event = makeEvent(GENERATE(as<unsigned>{}, hipEventDefault, hipEventBlockingSync));
  const Digits digits;
  Gate before(stream);
  digits.append(stream, 1);
  REQUIRE_OK(hipEventRecord(event, stream));
  const Gate after(stream);
  digits.append(stream, 2);
  CHECK(hipEventQuery(event) == hipErrorNotReady);
  before.open();
  REQUIRE_OK(hipEventSynchronize(event));
  CHECK(digits.value() == 1);
  CHECK(hipEventQuery(event) == hipSuccess);
}

TEST_CASE("events time the work between them") {
  const Stream stream = makeStream();
  const Event start = makeEvent();
  const Event stop = makeEvent();
  const Event untimed = makeEvent(hipEventDisableTiming);
  const auto outerStart = std::chrono::steady_clock::now();
  REQUIRE_OK(hipEventRecord(start, stream));
  Gate gate(stream);
  REQUIRE_OK(hipEventRecord(stop, stream));
  REQUIRE_OK(hipEventRecord(untimed, stream));
  REQUIRE_OK(hipEventSynchronize(start));
  std::this_thread::sleep_for(30ms);
  float forward = 0;
  CHECK(hipEventElapsedTime(&forward, start, stop) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  const std::chrono::duration<float, std::milli> outer =
      std::chrono::steady_clock::now() - outerStart;

  // The host's own waits bracket the two events, give or take the drift between the clocks.
  float backward = 0;
  REQUIRE_OK(hipEventElapsedTime(&forward, start, stop));
  REQUIRE_OK(hipEventElapsedTime(&backward, stop, start));
  CHECK(forward > 29);
  CHECK(forward < outer.count() + 1);
  CHECK(backward < -29);
  CHECK(hipEventElapsedTime(&forward, start, untimed) == hipErrorInvalidHandle);
}

TEST_CASE("a stream waits for the record that was the event's latest") {
  const int otherGpu = GENERATE(0, 1);
  requireGpus(otherGpu + 1);
  const Digits digits;
  const Stream leader = makeStream();
  Event event = makeEvent();
  REQUIRE_OK(hipSetDevice(otherGpu));
  const Stream follower = makeStream();
  REQUIRE_OK(hipSetDevice(0));

  Gate before(leader);
  digits.append(leader, 1);
  // A host function keeps the record itself from the GPU until the gate has opened.
  const bool viaHost = GENERATE(false, true);
  if (viaHost) REQUIRE_OK(digits.appendOnHost<2>(leader));
  REQUIRE_OK(hipEventRecord(event, leader));
  REQUIRE_OK(hipSetDevice(otherGpu));
  REQUIRE_OK(hipStreamWaitEvent(follower, event));
  digits.append(follower, 3);
  REQUIRE_OK(hipSetDevice(0));

  const Gate after(leader);
  REQUIRE_OK(hipEventRecord(event, leader));
  REQUIRE_OK(hipEventDestroy(event.release()));
  std::this_thread::sleep_for(20ms);
  CHECK(digits.value() == 0);
  before.open();
  REQUIRE_OK(hipStreamSynchronize(follower));
  CHECK(digits.value() == (viaHost ? inOrder({1, 2, 3}) : inOrder({1, 3})));
}

TEST_CASE("an event is recorded and timed on its own GPU alone") {
  requireGpus(2);
  const Event here = makeEvent();
  REQUIRE_OK(hipEventRecord(here, nullptr));
  REQUIRE_OK(hipSetDevice(1));
  const Event there = makeEvent();
  REQUIRE_OK(hipEventRecord(there, nullptr));
  CHECK(hipEventRecord(here, nullptr) == hipErrorInvalidHandle);
  REQUIRE_OK(hipSetDevice(0));
  float milliseconds = 0;
  CHECK(hipEventElapsedTime(&milliseconds, here, there) == hipErrorInvalidHandle);
}

TEST_CASE("an event's handle stays dead when other events follow it") {
  skipOnStock("follows the handle of a destroyed event");
  hipEvent_t stale = makeEvent();
  const Event successor = makeEvent();
  CHECK(hipEventQuery(stale) == hipErrorInvalidHandle);
  CHECK(hipEventRecord(stale, nullptr) == hipErrorInvalidHandle);
  CHECK(hipStreamWaitEvent(nullptr, stale) == hipErrorInvalidHandle);
  CHECK(hipEventDestroy(stale) == hipErrorContextIsDestroyed);
  CHECK(hipEventQuery(successor) == hipSuccess);
}
