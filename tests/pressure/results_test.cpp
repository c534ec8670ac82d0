// Work that must not overtake, slip out of a capture or go unseen by another process.

#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <cstring>

#include "caller.hpp"
#include "pressure.hpp"

namespace pressure {
namespace {

TEST_CASE("with XNACK, an upload reads pageable memory after the kernel that writes it",
          "[results][HSA_XNACK=1]") {
  skipOnStockOfRocm(7, "reads it at once");
  const size_t words = GENERATE(1, 16 << 10, 512 << 10);
  const std::string_view call = GENERATE("hipMemcpy", "hipMemcpy2D", "hipMemcpyAsync");
  CAPTURE(words, call);
  std::vector<unsigned> pageable(words);
  const DeviceArray<unsigned> uploaded(words);
  const size_t bytes = uploaded.bytes();

  Gate gate(nullptr);
  launch(nullptr, add, &pageable.front(), 1);
  launch(nullptr, add, &pageable.back(), 2);
  Caller upload([&] {
    constexpr auto kUp = hipMemcpyHostToDevice;
    void* to = uploaded.data();
    const void* from = pageable.data();
    if (call == "hipMemcpy") HIP_CALL(hipMemcpy, to, from, bytes, kUp);
    if (call == "hipMemcpy2D") HIP_CALL(hipMemcpy2D, to, bytes, from, bytes, bytes, 1, kUp);
    if (call == "hipMemcpyAsync") HIP_CALL(hipMemcpyAsync, to, from, bytes, kUp, nullptr);
  });
  upload.awaitStandstill();
  gate.open();
  upload.finish("the upload returns");

  const std::vector<unsigned> result = uploaded.read();
  CHECK(result.front() == (words == 1 ? 3 : 1));
  CHECK(result.back() == (words == 1 ? 3 : 2));
}

TEST_CASE("work in the null stream is refused while a blocking stream captures", "[results]") {
  skipOnStock("runs it, and leaves it out of the graph");
  const auto mode = GENERATE(hipStreamCaptureModeGlobal, hipStreamCaptureModeRelaxed);
  const std::string_view kind = GENERATE("kernel", "copy", "fill", "graph", "record");
  CAPTURE(mode, kind);
  const Word written;
  const DeviceArray<unsigned> one(std::vector{1U});
  const Exec exec = instantiate(Fork(1, written).graph);
  const Event event = makeEvent();
  const KernelParams kernel(add, written.address(), 1U);
  const auto submit = [&] {
    if (kind == "kernel") {
      return hipLaunchKernel(kernel.params.func, 1, 1, kernel.params.kernelParams, 0, nullptr);
    }
    if (kind == "copy") return hipMemcpyAsync(written.address(), one.data(), 4, hipMemcpyDefault);
    if (kind == "fill") return hipMemsetAsync(written.address(), 1, 4);
    return kind == "graph" ? hipGraphLaunch(exec, nullptr) : hipEventRecord(event, nullptr);
  };

  const Stream stream = makeStream(hipStreamDefault);
  REQUIRE_OK(hipStreamBeginCapture(stream, mode));
  launch(stream, add, written.address(), 1);
  CHECK(submit() == hipErrorStreamCaptureImplicit);
  Graph graph;
  CHECK(hipStreamEndCapture(stream, graph.out()) == hipErrorStreamCaptureInvalidated);
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(written.value() == 0);

  REQUIRE_OK(submit());
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK((written.value() != 0) == (kind != "record"));
}

TEST_CASE("work in the null stream runs while a stream that it does not wait for captures",
          "[results][HIPSHOT_EMULATE=gpus=2]") {
  const bool isOnOtherGpu = GENERATE(false, true);
  CAPTURE(isOnOtherGpu);
  const Word captured;
  const Word eager;
  REQUIRE_OK(hipSetDevice(isOnOtherGpu ? 1 : 0));
  const Stream stream = makeStream(isOnOtherGpu ? hipStreamDefault : hipStreamNonBlocking);
  const Graph graph = capture(stream, [&] {
    launch(stream, add, captured.address(), 1);
    REQUIRE_OK(hipSetDevice(0));
    launch(nullptr, add, eager.address(), 1);
  });
  REQUIRE_OK(hipDeviceSynchronize());
  CHECK(eager.value() == 1);
  CHECK(captured.value() == 0);
  size_t nodes = 0;
  REQUIRE_OK(hipGraphGetNodes(graph, nullptr, &nodes));
  CHECK(nodes == 1);
}

TEST_CASE("hipGraphInstantiateWithParams refuses a null output, whatever the parameters hold",
          "[results]") {
  const Word word;
  const Fork fork(1, word);
  hipGraphInstantiateParams params;
  std::memset(&params, GENERATE(0, 0x5a, 0xff), sizeof params);
  if (GENERATE(false, true)) params.flags = hipGraphInstantiateFlagUpload;
  CHECK(hipGraphInstantiateWithParams(nullptr, fork.graph, &params) == hipErrorInvalidValue);
}

// One end of a connection between two processes.
struct Peer {
  template <class T>
  void send(const T& value) const {
    REQUIRE(write(socket, &value, sizeof value) == sizeof value);
  }

  template <class T>
  T receive() const {
    T value{};
    REQUIRE(recv(socket, &value, sizeof value, MSG_WAITALL) == sizeof value);
    return value;
  }

  int socket;
};

constexpr unsigned kEventRounds = 3;

// Each round adds one behind a gate, and then records. The gate opens when the peer waits.
void recordForPeer(const Peer& peer, bool byNode) {
  const DeviceArray<unsigned> rounds;
  const Stream stream = makeStream();
  const Event event = makeEvent(hipEventInterprocess | hipEventDisableTiming);
  hipIpcMemHandle_t memoryHandle{};
  hipIpcEventHandle_t eventHandle{};
  REQUIRE_OK(hipIpcGetMemHandle(&memoryHandle, rounds.data()));
  REQUIRE_OK(hipIpcGetEventHandle(&eventHandle, event));
  peer.send(memoryHandle);
  peer.send(eventHandle);

  const Graph graph = makeGraph();
  hipGraphNode_t kernel = addKernel(graph, {}, add, rounds.data(), 1U);
  hipGraphNode_t record = nullptr;
  if (byNode) REQUIRE_OK(hipGraphAddEventRecordNode(&record, graph, &kernel, 1, event));
  const Exec exec = instantiate(graph);
  for (unsigned round = 1; round <= kEventRounds; ++round) {
    Gate gate(stream);
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    if (!byNode) REQUIRE_OK(hipEventRecord(event, stream));
    peer.send(round);
    REQUIRE(peer.receive<unsigned>() == round);
    gate.open();
    const auto seenByPeer = peer.receive<unsigned>();
    CHECK(seenByPeer == round);
  }
}

// Each round waits for the event, and reports the count that a kernel then finds.
void waitForPeer(const Peer& peer, bool byNode) {
  void* rounds = nullptr;
  Event event;
  REQUIRE_OK(hipIpcOpenMemHandle(&rounds, peer.receive<hipIpcMemHandle_t>(),
                                 hipIpcMemLazyEnablePeerAccess));
  REQUIRE_OK(hipIpcOpenEventHandle(event.out(), peer.receive<hipIpcEventHandle_t>()));
  const Word seen;
  const Stream stream = makeStream();
  const Graph graph = makeGraph();
  Nodes wait(byNode ? 1 : 0);
  if (byNode) REQUIRE_OK(hipGraphAddEventWaitNode(wait.data(), graph, nullptr, 0, event));
  addKernel(graph, wait, copyWord, seen.address(), static_cast<unsigned*>(rounds));
  const Exec exec = instantiate(graph);
  for (unsigned round = 1; round <= kEventRounds; ++round) {
    REQUIRE(peer.receive<unsigned>() == round);
    if (!byNode) REQUIRE_OK(hipStreamWaitEvent(stream, event, 0));
    REQUIRE_OK(hipGraphLaunch(exec, stream));
    allowOvertaking();
    peer.send(round);
    REQUIRE_OK(hipStreamSynchronize(stream));
    peer.send(seen.value());
  }
}

// It forks, and so must come before the process's first call of HIP's.
void orderAcrossProcesses(bool recordsByNode, bool waitsByNode) {
  skipOnStock("lets the other process's graph overtake the event");
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
  const pid_t child = fork();
  close(ends[child == 0 ? 0 : 1]);
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    waitForPeer({ends[1]}, waitsByNode);
    std::_Exit(EXIT_SUCCESS);
  }
  recordForPeer({ends[0]}, recordsByNode);
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("an interprocess event orders graphs from outside them", "[results]") {
  orderAcrossProcesses(false, false);
}

TEST_CASE("a node records an interprocess event", "[results]") {
  orderAcrossProcesses(true, false);
}

TEST_CASE("a node waits for an interprocess event", "[results]") {
  orderAcrossProcesses(false, true);
}

}  // namespace
}  // namespace pressure
