#include <dlfcn.h>

#include <array>
#include <bit>

#include "support.hpp"

namespace test {
namespace {

__global__ void spinUntilSet(const int* flag) {
  while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) == 0) {
    __builtin_amdgcn_s_sleep(1);
  }
}

}  // namespace

__global__ void appendDigit(unsigned* value, unsigned digit) { *value = withDigit(*value, digit); }

bool runsOnStock() { return dlsym(RTLD_DEFAULT, "hipshotVersion") == nullptr; }

void skipOnStock(const char* fault) {
  if (runsOnStock()) SKIP("stock " << fault);
}

void requireGpus(int count) {
  int gpus = 0;
  REQUIRE_OK(hipGetDeviceCount(&gpus));
  if (gpus < count) SKIP("needs " << count << " GPUs");
}

HipshotEmulatorCounters countDuring(const std::function<void()>& action) {
  const auto read = reinterpret_cast<decltype(&hipshotEmulatorCounters)>(
      dlsym(RTLD_DEFAULT, "hipshotEmulatorCounters"));
  if (read == nullptr) SKIP("only the emulator counts packets");
  using Counts = std::array<uint64_t, sizeof(HipshotEmulatorCounters) / sizeof(uint64_t)>;
  const auto snapshot = [read] {
    HipshotEmulatorCounters counters{};
    read(&counters);
    return std::bit_cast<Counts>(counters);
  };
  const Counts before = snapshot();
  action();
  Counts during = snapshot();
  for (size_t i = 0; i < during.size(); ++i) during[i] -= before[i];
  return std::bit_cast<HipshotEmulatorCounters>(during);
}

uint64_t dispatchesOf(const HipshotEmulatorCounters& counters) {
  return counters.baseDispatches + counters.format3Dispatches + counters.format4Dispatches;
}

Stream makeStream(unsigned flags) {
  Stream stream;
  REQUIRE_OK(hipStreamCreateWithFlags(stream.out(), flags));
  return stream;
}

Event makeEvent(unsigned flags) {
  Event event;
  REQUIRE_OK(hipEventCreateWithFlags(event.out(), flags));
  return event;
}

Graph makeGraph() {
  Graph graph;
  REQUIRE_OK(hipGraphCreate(graph.out(), 0));
  return graph;
}

Exec instantiate(hipGraph_t graph) {
  Exec exec;
  REQUIRE_OK(hipGraphInstantiate(exec.out(), graph, nullptr, nullptr, 0));
  return exec;
}

void launchAndWait(hipGraphExec_t exec) {
  const Stream stream = makeStream();
  REQUIRE_OK(hipGraphLaunch(exec, stream));
  REQUIRE_OK(hipStreamSynchronize(stream));
}

hipGraphNode_t addEmpty(hipGraph_t graph, const std::vector<hipGraphNode_t>& dependencies) {
  hipGraphNode_t node = nullptr;
  REQUIRE_OK(hipGraphAddEmptyNode(&node, graph, dependencies.data(), dependencies.size()));
  return node;
}

Gate::Gate(hipStream_t stream) {
  REQUIRE_OK(hipHostMalloc(flag_.out(), sizeof(int), hipHostMallocCoherent));
  int* flag = static_cast<int*>(flag_.get());
  *flag = 0;
  spinUntilSet<<<1, 1, 0, stream>>>(flag);
  REQUIRE_OK(hipExtGetLastError());
}

Gate::~Gate() { open(); }

void Gate::open() { __atomic_store_n(static_cast<int*>(flag_.get()), 1, __ATOMIC_RELEASE); }

}  // namespace test
