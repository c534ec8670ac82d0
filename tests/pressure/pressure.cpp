#include "pressure.hpp"

#include <cstdlib>
#include <iostream>
#include <thread>

namespace pressure {

using namespace std::chrono_literals;

void skipOnStockOfRocm(int major, const char* fault) {
  if (HIP_VERSION_MAJOR == major) skipOnStock(fault);
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (auto pause = 200us; !condition(); pause = std::min<decltype(pause)>(2 * pause, 50ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

void requireEventually(std::string_view what, const std::function<bool()>& condition) {
  if (eventually(condition)) {
    SUCCEED(what);
    return;
  }
  FAIL_CHECK("gave up waiting until " << what);
  std::cout.flush();
  std::_Exit(EXIT_FAILURE);
}

void requireFinishes(hipStream_t stream, std::string_view what) {
  requireEventually(what, [stream] { return hipStreamQuery(stream) != hipErrorNotReady; });
  REQUIRE_OK(hipStreamSynchronize(stream));
}

void allowOvertaking() { std::this_thread::sleep_for(50ms); }

Word::Word() {
  REQUIRE_OK(hipHostMalloc(memory_.out(), sizeof(unsigned),
                           hipHostMallocCoherent | hipHostMallocPortable));
  set(0);
}

void launchGrid(hipStream_t stream, const Word& word) {
  const KernelParams kernel(addAfterGridBarrier, word.address());
  HIP_CALL(hipLaunchCooperativeKernel, kernel.params.func, kGridBlocks, 1,
           kernel.params.kernelParams, 0, stream);
}

void handOver(hipStream_t leader, hipEvent_t event, hipStream_t waiter) {
  HIP_CALL(hipEventRecord, event, leader);
  HIP_CALL(hipStreamWaitEvent, waiter, event, 0);
}

std::vector<Stream> usedStreams(size_t count) {
  const Word ran;
  std::vector<Stream> streams;
  streams.reserve(count);
  for (size_t i = 0; i < count; ++i) {
    launch(streams.emplace_back(makeStream()), add, ran.address(), 1);
  }
  for (const Stream& stream : streams) HIP_CALL(hipStreamSynchronize, stream);
  REQUIRE(ran.value() == count);
  return streams;
}

Stream maskedStream(uint32_t units) {
  Stream stream;
  REQUIRE_OK(hipExtStreamCreateWithCUMask(stream.out(), 1, &units));
  return stream;
}

Graph capture(hipStream_t stream, const std::function<void()>& work) {
  REQUIRE_OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  work();
  Graph graph;
  REQUIRE_OK(hipStreamEndCapture(stream, graph.out()));
  return graph;
}

Nodes addBranches(hipGraph_t graph, const Nodes& after, unsigned branches, unsigned length,
                  const Word& word) {
  Nodes ends;
  for (unsigned branch = 0; branch < branches; ++branch) {
    Nodes last = after;
    for (unsigned i = 0; i < length; ++i) last = {addKernel(graph, last, add, word.address(), 1U)};
    ends.push_back(last.front());
  }
  return ends;
}

Fork::Fork(unsigned branches, const Word& word) : kernels(2 + branches * kLength) {
  const Nodes root = addBranches(graph, {}, 1, 1, word);
  addBranches(graph, addBranches(graph, root, branches, kLength, word), 1, 1, word);
}

}  // namespace pressure
