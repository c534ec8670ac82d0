#include <hip/hip_ext.h>

#include <catch2/generators/catch_generators.hpp>
#include <future>
#include <thread>

#include "graphs.hpp"

using namespace test;

namespace {

constexpr auto kGlobal = hipStreamCaptureModeGlobal;
constexpr auto kThreadLocal = hipStreamCaptureModeThreadLocal;
constexpr auto kRelaxed = hipStreamCaptureModeRelaxed;

__global__ void countWorkItems(unsigned* count) { atomicAdd(count, 1); }

struct CaptureInfo {
  explicit CaptureInfo(hipStream_t stream) {
    const hipGraphNode_t* nodes = nullptr;
    size_t count = 0;
    REQUIRE_OK(hipStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &nodes, &count));
    frontier.assign(nodes, nodes + count);
  }

  hipStreamCaptureStatus status{};
  unsigned long long id = 0;
  hipGraph_t graph = nullptr;
  Nodes frontier;
};

hipStreamCaptureStatus statusOf(hipStream_t stream) { return CaptureInfo(stream).status; }

// Through an event that is destroyed at once.
void follow(hipStream_t waiter, hipStream_t leader) {
  const Event event = makeEvent(hipEventDisableTiming);
  REQUIRE_OK(hipEventRecord(event, leader));
  REQUIRE_OK(hipStreamWaitEvent(waiter, event, 0));
}

template <class Call>
hipError_t onThreadIn(hipStreamCaptureMode mode, Call call) {
  const auto body = [&] {
    const hipError_t status = hipThreadExchangeStreamCaptureMode(&mode);
    return status == hipSuccess ? call() : status;
  };
  return std::async(std::launch::async, body).get();
}

hipError_t allocateAndFree() {
  void* memory = nullptr;
  const hipError_t status = hipMalloc(&memory, 4);
  return status == hipSuccess ? hipFree(memory) : status;
}

// After a capture has failed.
void checkReusable(hipStream_t stream) {
  CHECK(statusOf(stream) == hipStreamCaptureStatusNone);
  const Digits digits;
  digits.append(stream, 1);
  REQUIRE_OK(hipStreamSynchronize(stream));
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  digits.append(stream, 2);
  run(endCapture(stream));
  CHECK(digits.value() == inOrder({1, 2}));
}

void checkEndFails(hipStream_t stream, hipError_t code) {
  const Graph other = makeGraph();
  hipGraph_t graph = other;
  CHECK(hipStreamEndCapture(stream, &graph) == code);
  CHECK(graph == nullptr);
}

}  // namespace

TEST_CASE("captured kernels and host functions run once for each launch") {
  const Digits digits;
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  digits.append(stream, 1);
  REQUIRE_OK(digits.appendOnHost<2>(stream));
  const Graph graph = endCapture(stream);
  CHECK(typeOf(nodesOf(graph).at(1)) == hipGraphNodeTypeHost);
  const Exec exec = instantiate(graph);
  CHECK(digits.value() == 0);
  launchAndWait(exec);
  launchAndWait(exec);
  CHECK(digits.value() == inOrder({1, 2, 1, 2}));
}

TEST_CASE("captured value waits and writes are replayed in order") {
  skipOnStock("runs them at once");
  const Digits digits;
  const Digits flag;
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  REQUIRE_OK(hipStreamWaitValue32(stream, flag.address(), 1, hipStreamWaitValueEq));
  digits.append(stream, 2);
  REQUIRE_OK(hipStreamWriteValue32(stream, flag.address(), 7, 0));
  const Exec exec = instantiate(endCapture(stream));
  for (int launch = 0; launch < 2; ++launch) {
    *flag.address() = 0;
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    CHECK(flag.value() == 0);
    *digits.address() = 1;
    __atomic_store_n(flag.address(), 1, __ATOMIC_RELEASE);
    REQUIRE_OK(hipStreamSynchronize(stream));
    CHECK(digits.value() == inOrder({1, 2}));
    CHECK(flag.value() == 7);
  }
}

TEST_CASE("a captured launch keeps its partial workgroup") {
  skipOnStock("rounds the grid down");
  const DeviceArray<unsigned> count;
  unsigned* address = count.data();
  void* arguments[] = {static_cast<void*>(&address)};
  hipFunction_t function = nullptr;
  REQUIRE_OK(hipGetFuncBySymbol(&function, reinterpret_cast<void*>(countWorkItems)));
  const Stream stream = makeStream();
  const auto launch = [&] {
    return hipExtModuleLaunchKernel(function, 100, 1, 1, 64, 1, 1, 0, stream, arguments, nullptr);
  };
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  REQUIRE_OK(launch());
  run(endCapture(stream));
  CHECK(count.read()[0] == 100);
}

TEST_CASE("the modes decide whose unsafe calls a capture forbids") {
  const auto captureMode = GENERATE(kGlobal, kThreadLocal, kRelaxed);
  auto callerMode = GENERATE(kGlobal, kThreadLocal, kRelaxed);
  const bool isOwnThread = GENERATE(true, false);
  const bool isForbidden = isOwnThread ? captureMode != kRelaxed && callerMode != kRelaxed
                                       : captureMode == kGlobal && callerMode == kGlobal;
  const Stream stream = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(stream, captureMode));
  hipError_t status = hipSuccess;
  if (isOwnThread) {
    REQUIRE_OK(hipThreadExchangeStreamCaptureMode(&callerMode));
    status = allocateAndFree();
    REQUIRE_OK(hipThreadExchangeStreamCaptureMode(&callerMode));
  } else {
    status = onThreadIn(callerMode, allocateAndFree);
  }
  CHECK(status == (isForbidden ? hipErrorStreamCaptureUnsupported : hipSuccess));
  Graph graph;
  CHECK(hipStreamEndCapture(stream, graph.out()) ==
        (isForbidden ? hipErrorStreamCaptureInvalidated : hipSuccess));
}

TEST_CASE("a thread in thread-local mode works on beside another's global capture") {
  skipOnStock("refuses its calls and invalidates the capture");
  const Digits digits;
  const DeviceArray<unsigned> word;
  const Stream stream = makeStream();
  const Stream other = makeStream();
  const Event earlier = makeEvent();
  REQUIRE_OK(hipEventRecord(earlier, GENERATE(0, 1) == 0 ? stream : other));
  REQUIRE_OK(hipEventSynchronize(earlier));
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  digits.append(stream, 1);
  CHECK(onThreadIn(kThreadLocal, [&] { return hipEventQuery(earlier); }) == hipSuccess);
  CHECK(onThreadIn(kThreadLocal, [&] { return hipEventSynchronize(earlier); }) == hipSuccess);
  CHECK(onThreadIn(kThreadLocal, [&] { return hipStreamSynchronize(other); }) == hipSuccess);
  CHECK(onThreadIn(kThreadLocal, [&] { return hipMemset(word.data(), 1, 4); }) == hipSuccess);
  CHECK(onThreadIn(kGlobal, [&] {
          hipGraph_t graph = nullptr;
          return hipStreamEndCapture(stream, &graph);
        }) == hipErrorStreamCaptureWrongThread);
  run(endCapture(stream));
  CHECK(digits.value() == 1);
  CHECK(word.read()[0] == 0x01010101);
}

TEST_CASE("a capture that fails leaves all its streams usable") {
  skipOnStock("leaves them capturing, and returns a wild graph");
  const Digits digits;
  const Stream origin = makeStream();
  const Stream side = makeStream();
  const Exec exec = instantiate(digitGraph(digits, 1));
  REQUIRE_OK(hipStreamBeginCapture(origin, kRelaxed));
  follow(side, origin);
  digits.append(side, 1);
  CHECK(CaptureInfo(side).id == CaptureInfo(origin).id);

  SECTION("for unjoined work") { checkEndFails(origin, hipErrorStreamCaptureUnjoined); }
  SECTION("for unjoined work in a stream that has been destroyed") {
    follow(origin, side);
    {
      const Stream brief = makeStream();
      follow(brief, origin);
      digits.append(brief, 2);
    }
    checkEndFails(origin, hipErrorStreamCaptureUnjoined);
  }
  SECTION("for a call that cannot be captured") {
    CHECK((GENERATE(0, 1) == 0 ? hipStreamSynchronize(side) : hipGraphLaunch(exec, side)) ==
          hipErrorStreamCaptureUnsupported);
    CHECK(statusOf(origin) == hipStreamCaptureStatusInvalidated);
    CHECK(digits.appendOnHost<2>(origin) == hipErrorStreamCaptureInvalidated);
    checkEndFails(origin, hipErrorStreamCaptureInvalidated);
  }
  SECTION("for a wait on another capture") {
    const Stream stranger = makeStream();
    const Event event = makeEvent();
    REQUIRE_OK(hipStreamBeginCapture(stranger, kRelaxed));
    REQUIRE_OK(hipEventRecord(event, stranger));
    CHECK(hipStreamWaitEvent(origin, event, 0) == hipErrorStreamCaptureMerge);
    checkEndFails(stranger, hipErrorStreamCaptureInvalidated);
    checkEndFails(origin, hipErrorStreamCaptureInvalidated);
  }

  checkReusable(origin);
  checkReusable(side);
  CHECK(digits.value() == 0);
}

TEST_CASE("destroying the origin ends its capture") {
  const Stream side = makeStream();
  {
    const Stream origin = makeStream();
    REQUIRE_OK(hipStreamBeginCapture(origin, kGlobal));
    follow(side, origin);
  }
  REQUIRE_OK(allocateAndFree());
  checkReusable(side);
}

TEST_CASE("a wait takes the event's latest record") {
  const Digits digits;
  const Stream origin = makeStream();
  const Stream side = makeStream();
  const Event event = makeEvent();
  REQUIRE_OK(hipStreamBeginCapture(origin, kGlobal));
  digits.append(origin, 1);
  REQUIRE_OK(hipEventRecord(event, origin));
  digits.append(origin, 2);
  REQUIRE_OK(hipEventRecord(event, origin));
  REQUIRE_OK(hipStreamWaitEvent(side, event, 0));
  REQUIRE_OK(hipStreamWaitEvent(side, event, 0));
  CHECK(CaptureInfo(side).frontier == CaptureInfo(origin).frontier);
  digits.append(side, 3);
  REQUIRE_OK(hipEventRecord(event, side));
  REQUIRE_OK(hipStreamWaitEvent(origin, event, 0));
  digits.append(origin, 4);
  run(endCapture(origin));
  CHECK(digits.value() == inOrder({1, 2, 3, 4}));

  // The event is an ordinary one again, and pulls no stream into a later capture.
  REQUIRE_OK(hipEventRecord(event, side));
  REQUIRE_OK(hipStreamWaitEvent(origin, event, 0));
  CHECK(statusOf(origin) == hipStreamCaptureStatusNone);
  REQUIRE_OK(hipEventSynchronize(event));
}

TEST_CASE("a graph that is being captured can lose nodes, but cannot be destroyed") {
  skipOnStock("keeps pointers to what was destroyed");
  const Digits digits;
  const Stream stream = makeStream();
  const Graph graph = makeGraph();
  hipGraphNode_t first = addDigit(graph, {}, digits, 1);
  REQUIRE_OK(hipStreamBeginCaptureToGraph(stream, graph, &first, nullptr, 1, kGlobal));
  CHECK(hipGraphDestroy(graph) == hipErrorIllegalState);
  digits.append(stream, 9);
  hipGraphNode_t unwanted = CaptureInfo(stream).frontier.at(0);
  REQUIRE_OK(hipStreamUpdateCaptureDependencies(stream, &first, 1, 0));
  REQUIRE_OK(hipGraphDestroyNode(unwanted));
  CHECK(CaptureInfo(stream).frontier == Nodes{first});
  digits.append(stream, 2);

  // The graph is the program's, so it outlives even a failed capture.
  CHECK(hipStreamQuery(stream) == hipErrorStreamCaptureUnsupported);
  checkEndFails(stream, hipErrorStreamCaptureInvalidated);
  run(graph);
  CHECK(digits.value() == inOrder({1, 2}));
}

TEST_CASE("a capture into a child graph is invalidated when the parent goes") {
  skipOnStock("keeps pointers to what was destroyed");
  const Digits digits;
  const Stream stream = makeStream();
  {
    const Graph parent = makeGraph();
    hipGraph_t child = childOf(addChild(parent, {}, makeGraph()));
    REQUIRE_OK(hipStreamBeginCaptureToGraph(stream, child, nullptr, nullptr, 0, kGlobal));
  }
  CHECK(digits.appendOnHost<1>(stream) == hipErrorStreamCaptureInvalidated);
  checkEndFails(stream, hipErrorStreamCaptureInvalidated);
  checkReusable(stream);
}

TEST_CASE("RCCL's way: side streams without dependencies, and nodes and edges by hand") {
  const Digits digits;
  const Event serial = makeEvent(hipEventDisableTiming);
  const Stream user = makeStream();
  const Stream side = makeStream();
  REQUIRE_OK(hipStreamBeginCapture(user, kRelaxed));
  digits.append(user, 1);
  const CaptureInfo start(user);
  follow(side, user);
  REQUIRE_OK(hipStreamUpdateCaptureDependencies(side, nullptr, 0, hipStreamSetCaptureDependencies));
  REQUIRE_OK(digits.appendOnHost<2>(side));
  Nodes host = CaptureInfo(side).frontier;
  CHECK(dependenciesOf(host.at(0)).empty());
  REQUIRE_OK(hipGraphAddDependencies(start.graph, start.frontier.data(), host.data(), 1));
  REQUIRE_OK(
      hipStreamUpdateCaptureDependencies(user, host.data(), 1, hipStreamSetCaptureDependencies));
  digits.append(user, 3);

  // The side stream is never joined: a record node is all that follows its last work.
  follow(side, user);
  digits.append(side, 4);
  hipGraphNode_t record = nullptr;
  REQUIRE_OK(hipGraphAddEventRecordNode(&record, start.graph, nullptr, 0, serial));
  REQUIRE_OK(hipGraphAddDependencies(start.graph, CaptureInfo(side).frontier.data(), &record, 1));

  const Exec exec = instantiate(endCapture(user));
  REQUIRE_OK(hipGraphLaunch(exec, user));
  REQUIRE_OK(hipEventSynchronize(serial));
  CHECK(digits.value() == inOrder({1, 2, 3, 4}));
}

TEST_CASE("PyTorch's way: threads add to a capture, and the template goes at once") {
  skipOnStock("captures without a lock");
  constexpr unsigned kThreads = 4;
  constexpr unsigned kLaunches = 200;
  const DeviceArray<unsigned> count;
  const Stream stream = makeStream();
  const Event earlier = makeEvent();
  REQUIRE_OK(hipEventRecord(earlier, nullptr));
  REQUIRE_OK(hipStreamBeginCapture(stream, kGlobal));
  {
    const std::jthread watchdog([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) std::ignore = hipEventQuery(earlier);
    });
    std::array<std::jthread, kThreads> autograd;
    for (std::jthread& thread : autograd) {
      thread = std::jthread([&] {
        for (unsigned i = 0; i < kLaunches; ++i) appendDigit<<<1, 1, 0, stream>>>(count.data(), 1);
      });
    }
  }
  Exec exec;
  {
    const Graph graph = endCapture(stream);
    CHECK(edgeCountOf(graph) == kThreads * kLaunches - 1);
    REQUIRE_OK(
        hipGraphInstantiateWithFlags(exec.out(), graph, hipGraphInstantiateFlagAutoFreeOnLaunch));
  }
  REQUIRE_OK(hipGraphLaunch(exec, nullptr));
  unsigned expected = 0;
  for (unsigned i = 0; i < kThreads * kLaunches; ++i) expected = withDigit(expected, 1);
  CHECK(count.read()[0] == expected);
}

TEST_CASE("to the _spt calls, null is the thread's own stream") {
  const Digits digits;
  REQUIRE_OK(hipStreamBeginCapture_spt(nullptr, kGlobal));
  digits.append(hipStreamPerThread, 1);
  const CaptureInfo expected(hipStreamPerThread);
  hipStreamCaptureStatus status = hipStreamCaptureStatusNone;
  unsigned long long id = 0;
  hipGraph_t target = nullptr;
  REQUIRE_OK(hipStreamIsCapturing_spt(nullptr, &status));
  CHECK(status == hipStreamCaptureStatusActive);
  REQUIRE_OK(hipStreamGetCaptureInfo_spt(nullptr, &status, &id));
  CHECK(id == expected.id);
  REQUIRE_OK(hipStreamGetCaptureInfo_v2_spt(nullptr, &status, &id, &target, nullptr, nullptr));
  Graph graph;
  REQUIRE_OK(hipStreamEndCapture_spt(nullptr, graph.out()));
  CHECK(graph.get() == target);
  const Exec exec = instantiate(graph);
  REQUIRE_OK(hipGraphLaunch_spt(exec, nullptr));
  REQUIRE_OK(hipStreamSynchronize(hipStreamPerThread));
  CHECK(digits.value() == 1);
}
