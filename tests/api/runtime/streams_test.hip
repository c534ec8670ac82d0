#include <atomic>
#include <catch2/generators/catch_generators.hpp>
#include <chrono>
#include <thread>

#include "digits.hpp"

using namespace test;

namespace {

// Long enough for work that is wrongly free to run to do so.
void letWorkRun() { std::this_thread::sleep_for(std::chrono::milliseconds(20)); }

hipStream_t staleStream() {
  const Stream stream = makeStream();
  return stream;
}

}  // namespace

TEST_CASE("a stream keeps its flags, priority and GPU") {
  int least = 0;
  int greatest = 0;
  REQUIRE_OK(hipDeviceGetStreamPriorityRange(&least, &greatest));
  Stream stream;
  CHECK(hipStreamCreateWithFlags(stream.out(), 2) == hipErrorInvalidValue);
  REQUIRE_OK(hipStreamCreateWithPriority(stream.out(), hipStreamNonBlocking, greatest - 5));
  unsigned flags = 0;
  int priority = 0;
  hipDevice_t device = -1;
  REQUIRE_OK(hipStreamGetFlags(stream, &flags));
  REQUIRE_OK(hipStreamGetPriority(stream, &priority));
  REQUIRE_OK(hipStreamGetDevice(stream, &device));
  CHECK(flags == hipStreamNonBlocking);
  CHECK(priority == greatest);
  CHECK(greatest < least);
  CHECK(device == 0);
}

TEST_CASE("kernels, host functions and callbacks run in the stream's order") {
  const Stream created = makeStream();
  hipStream_t stream = GENERATE(0, 1) == 0 ? created.get() : nullptr;
  const Digits digits;
  const auto appendFour = [](hipStream_t, hipError_t status, void* data) {
    auto* value = static_cast<unsigned*>(data);
    *value = withDigit(*value, status == hipSuccess ? 4 : 0);
  };
  Gate gate(stream);
  digits.append(stream, 1);
  REQUIRE_OK(digits.appendOnHost<2>(stream));
  REQUIRE_OK(digits.appendOnHost<3>(stream));
  REQUIRE_OK(hipStreamAddCallback(stream, appendFour, digits.address(), 0));
  digits.append(stream, 5);
  letWorkRun();
  CHECK(hipStreamQuery(stream) == hipErrorNotReady);
  CHECK(digits.value() == 0);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(stream));
  CHECK(digits.value() == inOrder({1, 2, 3, 4, 5}));
  CHECK(hipStreamQuery(stream) == hipSuccess);
}

TEST_CASE("work behind a host function runs unprompted") {
  const Stream stream = makeStream();
  const Digits digits;
  digits.append(stream, 1);
  REQUIRE_OK(digits.appendOnHost<2>(stream));
  digits.append(stream, 3);
  for (int tries = 0; tries < 500 && digits.value() != inOrder({1, 2, 3}); ++tries) letWorkRun();
  CHECK(digits.value() == inOrder({1, 2, 3}));
}

TEST_CASE("a host function that blocks holds up only its own stream") {
  skipOnStock("runs all host functions on one thread");
  const Stream held = makeStream();
  const Stream free = makeStream();
  const Digits digits;
  std::atomic<bool> released = false;
  const auto block = [](void* flag) { static_cast<std::atomic<bool>*>(flag)->wait(false); };
  REQUIRE_OK(hipLaunchHostFunc(held, block, &released));
  digits.append(held, 3);
  REQUIRE_OK(digits.appendOnHost<1>(free));
  digits.append(free, 2);
  REQUIRE_OK(hipStreamSynchronize(free));
  released = true;
  released.notify_one();
  REQUIRE_OK(hipStreamSynchronize(held));
  CHECK(digits.value() == inOrder({1, 2, 3}));
}

TEST_CASE("the null stream and blocking streams wait for each other") {
  const Stream created = makeStream(hipStreamDefault);
  hipStream_t blocking = GENERATE(0, 1) == 0 ? created : hipStreamPerThread;
  const bool nullLeads = GENERATE(false, true);
  hipStream_t leader = nullLeads ? nullptr : blocking;
  hipStream_t follower = nullLeads ? blocking : nullptr;
  const Digits digits;
  Gate gate(leader);
  digits.append(leader, 1);
  digits.append(follower, 2);
  REQUIRE_OK(digits.appendOnHost<3>(leader));
  digits.append(follower, 4);
  letWorkRun();
  CHECK(digits.value() == 0);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(follower));
  CHECK(digits.value() == inOrder({1, 2, 3, 4}));
}

TEST_CASE("the null stream is not finished before the blocking streams are") {
  Stream blocking = makeStream(hipStreamDefault);
  const Digits digits;
  Gate gate(blocking);
  digits.append(blocking, 1);
  CHECK(hipStreamQuery(nullptr) == hipErrorNotReady);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(nullptr));
  CHECK(digits.value() == 1);
}

TEST_CASE("the null stream stands for a blocking stream whichever queue that has") {
  const Event neverRecorded = makeEvent();
  std::vector<Stream> streams;
  streams.reserve(8);
  while (streams.size() < 8) streams.push_back(makeStream(hipStreamDefault));
  for (const Stream& stream : streams) {
    REQUIRE_OK(hipDeviceSynchronize());
    const Gate gate(stream);
    REQUIRE_OK(hipStreamWaitEvent(nullptr, neverRecorded));  // It enqueues nothing.
    CHECK(hipStreamQuery(nullptr) == hipErrorNotReady);
  }
}

TEST_CASE("the null stream is finished as soon as the blocking streams are") {
  skipOnStock("answers a query of the null stream with a packet that finishes later");
  const Stream blocking = makeStream(hipStreamDefault);
  for (int round = 0; round < 50; ++round) {
    Gate gate(blocking);
    REQUIRE(hipStreamQuery(nullptr) == hipErrorNotReady);
    gate.open();
    REQUIRE_OK(hipStreamSynchronize(blocking));
    REQUIRE(hipStreamQuery(nullptr) == hipSuccess);
  }
}

TEST_CASE("other pairs of streams do not wait for each other") {
  const int pair = GENERATE(0, 1, 2);
  const Stream first = makeStream(pair == 2 ? hipStreamDefault : hipStreamNonBlocking);
  hipStream_t second = pair == 2 ? hipStreamPerThread : nullptr;
  hipStream_t held = pair == 0 ? first : second;
  hipStream_t free = pair == 0 ? second : first;
  const Digits digits;
  Gate gate(held);
  digits.append(held, 2);
  digits.append(free, 1);
  REQUIRE_OK(hipStreamSynchronize(free));
  CHECK(digits.value() == 1);
  gate.open();
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("each thread has its own per-thread stream") {
  const Digits digits;
  Gate gate(hipStreamPerThread);
  digits.append(hipStreamPerThread, 2);
  CHECK(hipStreamQuery_spt(nullptr) == hipErrorNotReady);
  hipError_t result = hipErrorUnknown;
  std::thread([&] {
    digits.append(hipStreamPerThread, 1);
    result = hipStreamSynchronize_spt(nullptr);
  }).join();
  CHECK(result == hipSuccess);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize_spt(nullptr));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("more launches than a ring holds return while the stream is held up") {
  skipOnStock("waits for room in the ring");
  const Stream stream = makeStream();
  const Stream follower = makeStream();
  const Event end = makeEvent();
  const Digits digits;
  Gate gate(stream);
  unsigned expected = 0;
  for (unsigned launch = 0; launch < 40'000; ++launch) {
    digits.append(stream, launch);
    expected = withDigit(expected, launch);
  }
  REQUIRE_OK(hipEventRecord(end, stream));
  REQUIRE_OK(hipStreamWaitEvent(follower, end));
  digits.append(follower, 7);
  CHECK(digits.value() == 0);
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(follower));
  CHECK(digits.value() == withDigit(expected, 7));
}

TEST_CASE("work runs on after its stream is destroyed") {
  skipOnStock("waits for a stream's work before destroying it");
  const Digits digits;
  Stream stream = makeStream(GENERATE(as<unsigned>{}, hipStreamDefault, hipStreamNonBlocking));
  Gate gate(stream);
  digits.append(stream, 2);
  REQUIRE_OK(digits.appendOnHost<3>(stream));
  digits.append(stream, 4);
  REQUIRE_OK(hipStreamDestroy(stream.release()));
  gate.open();
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(digits.value() == inOrder({2, 3, 4}));
}

TEST_CASE("the null stream waits for the work of a destroyed blocking stream") {
  skipOnStock("waits for a stream's work before destroying it");
  const Digits digits;
  Stream stream = makeStream(hipStreamDefault);
  Gate gate(stream);
  digits.append(stream, 1);
  REQUIRE_OK(hipStreamDestroy(stream.release()));
  digits.append(nullptr, 2);
  letWorkRun();
  gate.open();
  REQUIRE_OK(hipStreamSynchronize(nullptr));
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("threads hand work among more streams than there are queues") {
  constexpr unsigned kSteps = 120;
  struct Job {
    Stream streams[3] = {makeStream(), makeStream(hipStreamDefault), makeStream()};
    Event handOver = makeEvent(hipEventDisableTiming);
    Digits digits;
    unsigned expected = 0;
    unsigned seen = 0;
    bool succeeded = true;

    void expect(hipError_t result) { succeeded &= result == hipSuccess; }

    void run() {
      hipStream_t all[] = {streams[0], streams[1], nullptr, streams[2], hipStreamPerThread};
      for (unsigned step = 0; step < kSteps; ++step) {
        hipStream_t stream = all[step % std::size(all)];
        expect(hipStreamWaitEvent(stream, handOver));
        digits.append(stream, step);
        expected = withDigit(expected, step);
        if (step % 7 == 0) {
          expect(digits.appendOnHost<1>(stream));
          expected = withDigit(expected, 1);
        }
        expect(hipEventRecord(handOver, stream));
      }
      expect(hipEventSynchronize(handOver));
      seen = digits.value();
    }
  };

  std::vector<Job> jobs(6);
  {
    std::vector<std::jthread> threads;
    threads.reserve(jobs.size());
    for (Job& job : jobs) threads.emplace_back(&Job::run, &job);
  }
  for (const Job& job : jobs) {
    CHECK(job.succeeded);
    CHECK(job.seen == job.expected);
  }
}

TEST_CASE("a default or destroyed stream cannot be destroyed") {
  CHECK(hipStreamDestroy(nullptr) == hipErrorInvalidHandle);
  CHECK(hipStreamDestroy(hipStreamPerThread) == hipErrorInvalidHandle);
  if (HIP_VERSION_MAJOR >= 7) skipOnStock("7.2 lets a stream be destroyed twice");
  CHECK(hipStreamDestroy(staleStream()) == hipErrorContextIsDestroyed);
}

TEST_CASE("a stream's handle stays dead when other streams follow it") {
  skipOnStock("hands a destroyed stream's address out again");
  hipStream_t stale = staleStream();
  const Stream successor = makeStream();
  const Event event = makeEvent();
  CHECK(hipStreamSynchronize(stale) == hipErrorContextIsDestroyed);
  CHECK(hipEventRecord(event, stale) == hipErrorContextIsDestroyed);
  CHECK(hipStreamWaitEvent(stale, event) == hipErrorInvalidHandle);
  CHECK(hipGetStreamDeviceId(stale) == -1);
  CHECK(hipStreamQuery(reinterpret_cast<hipStream_t>(event.get())) == hipErrorContextIsDestroyed);
  CHECK(hipStreamQuery(successor) == hipSuccess);
}

TEST_CASE("a non-blocking stream inherits no order from a blocking one that it replaces") {
  const Digits digits;
  // Enough streams to use whatever the runtime keeps of destroyed ones.
  constexpr int kStreams = 64;
  std::vector<Stream> streams;
  streams.reserve(kStreams);
  for (int i = 0; i < kStreams; ++i) streams.push_back(makeStream(hipStreamDefault));
  for (const Stream& stream : streams) REQUIRE_OK(digits.appendOnHost<0>(stream));
  REQUIRE_OK(hipDeviceSynchronize());
  streams.clear();

  const Stream successor = makeStream();
  Gate gate(successor);
  CHECK(hipStreamQuery(nullptr) == hipSuccess);
}
