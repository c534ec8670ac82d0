#include "workloads.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <vector>

#include "trial.hpp"

namespace hipshot::tools::probe {
namespace {

constexpr size_t kCopyBytes = size_t{4} << 20;
constexpr unsigned kEagerKernels = 20;

// Its resources go with the process.
class Stopwatch {
 public:
  using Round = std::function<void()>;

  Stopwatch() {
    hipModule_t module = loadKernels();
    HIP_CALL(hipModuleGetFunction, &dawdle_, module, "dawdle");
    HIP_CALL(hipModuleGetFunction, &hold_, module, "hold");
    HIP_CALL(hipHostMalloc, &isReleased_, sizeof(unsigned), hipHostMallocCoherent);
    HIP_CALL(hipStreamCreateWithFlags, &stream_, hipStreamNonBlocking);
    HIP_CALL(hipEventCreate, &start_);
    HIP_CALL(hipEventCreate, &end_);
  }

  // Empty if this machine cannot run it.
  Round roundOf(const Workload& workload) {
    switch (workload.kind) {
      case Workload::Kind::Upload: return upload();
      case Workload::Kind::PeerCopy: return peerCopy();
      case Workload::Kind::EagerKernels:
        return [this] {
          unsigned naps = 0;
          for (unsigned i = 0; i < kEagerKernels; ++i) launch(dawdle_, &naps);
        };
      case Workload::Kind::Graph: break;
    }
    return [this, exec = instantiate(workload)] { HIP_CALL(hipGraphLaunch, exec, stream_); };
  }

  // The median of a few samples, once a graph has had time to learn its schedule.
  double microsecondsOf(const Round& round) {
    constexpr unsigned kRoundsToWarmUp = 32;
    for (unsigned i = 0; i < kRoundsToWarmUp; ++i) {
      round();
      HIP_CALL(hipStreamSynchronize, stream_);
    }
    std::array<double, 3> samples{};
    for (double& one : samples) one = sample(round);
    std::ranges::sort(samples);
    return samples[samples.size() / 2];
  }

 private:
  // The stream is held until all rounds are in it, so that the GPU does not wait for the host.
  double sample(const Round& round) {
    constexpr unsigned kRounds = 10;
    const std::atomic_ref isReleased(*isReleased_);
    isReleased = 0;
    launch(hold_, static_cast<void*>(&isReleased_));
    HIP_CALL(hipEventRecord, start_, stream_);
    for (unsigned i = 0; i < kRounds; ++i) round();
    HIP_CALL(hipEventRecord, end_, stream_);
    isReleased = 1;
    HIP_CALL(hipStreamSynchronize, stream_);
    float milliseconds = 0;
    HIP_CALL(hipEventElapsedTime, &milliseconds, start_, end_);
    return 1000.0 * milliseconds / kRounds;
  }

  void launch(hipFunction_t kernel, void* argument) {
    HIP_CALL(hipModuleLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, stream_, &argument, nullptr);
  }

  Round copy(void* to, const void* from) {
    return [=, this] { HIP_CALL(hipMemcpyAsync, to, from, kCopyBytes, hipMemcpyDefault, stream_); };
  }

  static void* allocateOnGpu() {
    void* memory = nullptr;
    HIP_CALL(hipMalloc, &memory, kCopyBytes);
    return memory;
  }

  Round upload() {
    void* pinned = nullptr;
    HIP_CALL(hipHostMalloc, &pinned, kCopyBytes, hipHostMallocDefault);
    return copy(allocateOnGpu(), pinned);
  }

  Round peerCopy() {
    int own = 0;
    int count = 0;
    HIP_CALL(hipGetDevice, &own);
    HIP_CALL(hipGetDeviceCount, &count);
    for (int peer = 0; peer < count; ++peer) {
      int isReachable = 0;
      HIP_CALL(hipDeviceCanAccessPeer, &isReachable, own, peer);
      if (isReachable == 0) continue;
      HIP_CALL(hipDeviceEnablePeerAccess, peer, 0);
      HIP_CALL(hipSetDevice, peer);
      void* onPeer = allocateOnGpu();
      HIP_CALL(hipSetDevice, own);
      return copy(onPeer, allocateOnGpu());
    }
    return {};
  }

  hipGraphExec_t instantiate(const Workload& workload) {
    using Nodes = std::vector<hipGraphNode_t>;
    hipGraph_t graph = nullptr;
    HIP_CALL(hipGraphCreate, &graph, 0);
    const auto add = [&](const Nodes& after, unsigned naps) {
      void* argument = &naps;
      const hipKernelNodeParams params = {.func = dawdle_, .kernelParams = &argument};
      hipGraphNode_t node = nullptr;
      HIP_CALL(hipGraphAddKernelNode, &node, graph, after.data(), after.size(), &params);
      return node;
    };
    Nodes last = {add({}, 0)};
    for (unsigned fork = 0; fork < workload.forks; ++fork) {
      Nodes branches(workload.branches);
      for (hipGraphNode_t& branch : branches) branch = add(last, workload.napsInBranch);
      last = {add(branches.empty() ? last : branches, 0)};
    }
    hipGraphExec_t exec = nullptr;
    HIP_CALL(hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
    return exec;
  }

  hipFunction_t dawdle_ = nullptr;
  hipFunction_t hold_ = nullptr;
  unsigned* isReleased_ = nullptr;
  hipStream_t stream_ = nullptr;
  hipEvent_t start_ = nullptr;
  hipEvent_t end_ = nullptr;
};

}  // namespace

void timeWorkloads(std::span<const Workload> workloads) {
  Stopwatch stopwatch;
  for (const Workload& workload : workloads) {
    const Stopwatch::Round round = stopwatch.roundOf(workload);
    if (!round) continue;
    fmt::print("{}={:.1f}\n", workload.title, stopwatch.microsecondsOf(round));
    std::fflush(stdout);  // The next one may crash.
  }
}

}  // namespace hipshot::tools::probe
