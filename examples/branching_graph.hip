// An ordinary HIP program: it builds a branching graph, checks what the graph computes and times
// its launch. Nothing in it knows which runtime it runs on.
//
//   branching_graph [check | time]     does both by default
//
//                 +- 8 kernels -+
//   copy input ---+- 8 kernels -+--- empty --- sum kernel --- copy total
//                 +- 8 kernels -+      |
//                 +- 8 kernels -+  clear total

#include <hip/hip_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "check.hpp"

namespace {

constexpr unsigned kBranches = 4;
constexpr unsigned kSteps = 8;
constexpr unsigned kBlockSize = 64;
constexpr unsigned kValuesPerBranch = 256;
constexpr unsigned kValues = kBranches * kValuesPerBranch;

// Steps do not commute, so one that runs out of order changes the result.
__host__ __device__ unsigned mix(unsigned value, unsigned step) {
  return (value ^ value >> 7) * 2654435761U + step;
}

__global__ void mixKernel(unsigned* values, unsigned step) {
  const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
  values[index] = mix(values[index], step);
}

__global__ void sumKernel(const unsigned* values, unsigned* total) {
  atomicAdd(total, values[blockIdx.x * blockDim.x + threadIdx.x]);
}

// The last element of each array is the total.
struct Buffers {
  unsigned* host = nullptr;
  unsigned* device = nullptr;
};

template <class... Arguments>
hipGraphNode_t addKernel(hipGraph_t graph, hipGraphNode_t after, void (*kernel)(Arguments...),
                         unsigned threads, std::type_identity_t<Arguments>... arguments) {
  void* pointers[] = {static_cast<void*>(&arguments)...};
  hipKernelNodeParams params{};
  params.func = reinterpret_cast<void*>(kernel);
  params.gridDim = dim3(threads / kBlockSize);
  params.blockDim = dim3(kBlockSize);
  params.kernelParams = pointers;
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddKernelNode(&node, graph, &after, 1, &params));
  return node;
}

hipGraph_t buildGraph(const Buffers& buffers) {
  unsigned* total = buffers.device + kValues;
  hipGraph_t graph = nullptr;
  CHECK(hipGraphCreate(&graph, 0));

  hipGraphNode_t input = nullptr;
  CHECK(hipGraphAddMemcpyNode1D(&input, graph, nullptr, 0, buffers.device, buffers.host,
                                kValues * sizeof(unsigned), hipMemcpyHostToDevice));
  std::vector<hipGraphNode_t> ends;
  for (size_t branch = 0; branch < kBranches; ++branch) {
    hipGraphNode_t last = input;
    for (unsigned step = 0; step < kSteps; ++step) {
      last = addKernel(graph, last, mixKernel, kValuesPerBranch,
                       buffers.device + branch * kValuesPerBranch, step);
    }
    ends.push_back(last);
  }
  const hipMemsetParams clear{
      .dst = total, .elementSize = sizeof(unsigned), .height = 1, .width = 1};
  CHECK(hipGraphAddMemsetNode(&ends.emplace_back(), graph, nullptr, 0, &clear));

  hipGraphNode_t join = nullptr;
  CHECK(hipGraphAddEmptyNode(&join, graph, ends.data(), ends.size()));
  hipGraphNode_t sum = addKernel(graph, join, sumKernel, kValues, buffers.device, total);
  hipGraphNode_t output = nullptr;
  CHECK(hipGraphAddMemcpyNode1D(&output, graph, &sum, 1, buffers.host + kValues, total,
                                sizeof(unsigned), hipMemcpyDeviceToHost));
  return graph;
}

// Launches on several inputs, so that a stale result cannot pass.
bool checkResults(hipGraphExec_t exec, hipStream_t stream, unsigned* host) {
  for (unsigned round = 1; round <= 3; ++round) {
    unsigned expected = 0;
    for (unsigned index = 0; index < kValues; ++index) {
      unsigned value = host[index] = index * round;
      for (unsigned step = 0; step < kSteps; ++step) value = mix(value, step);
      expected += value;
    }
    CHECK(hipGraphLaunch(exec, stream));
    CHECK(hipStreamSynchronize(stream));
    if (host[kValues] != expected) {
      std::printf("result: %u (wrong; expected %u)\n", host[kValues], expected);
      return false;
    }
  }
  std::printf("result: %u (correct)\n", host[kValues]);
  return true;
}

// Only the calls are timed. Waiting after each short burst keeps the queues from filling.
void timeLaunches(hipGraphExec_t exec, hipStream_t stream) {
  constexpr int kBurst = 8;
  std::vector<double> samples(101);
  for (double& sample : samples) {
    const auto start = std::chrono::steady_clock::now();
    for (int launch = 0; launch < kBurst; ++launch) CHECK(hipGraphLaunch(exec, stream));
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    sample = time.count() / kBurst;
    CHECK(hipStreamSynchronize(stream));
  }
  std::ranges::sort(samples);
  std::printf("host time per launch: %.2f us\n", samples[samples.size() / 2]);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (argc > 2 || (argc == 2 && mode != "check" && mode != "time")) {
    std::fprintf(stderr, "usage: %s [check | time]\n", argv[0]);
    return 2;
  }

  Buffers buffers;
  CHECK(hipHostMalloc(&buffers.host, (kValues + 1) * sizeof(unsigned)));
  CHECK(hipMalloc(&buffers.device, (kValues + 1) * sizeof(unsigned)));
  hipStream_t stream = nullptr;
  CHECK(hipStreamCreate(&stream));
  hipGraph_t graph = buildGraph(buffers);
  hipGraphExec_t exec = nullptr;
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));

  const bool correct = mode == "time" || checkResults(exec, stream, buffers.host);
  if (mode != "check") timeLaunches(exec, stream);

  CHECK(hipDeviceSynchronize());
  CHECK(hipGraphExecDestroy(exec));
  CHECK(hipGraphDestroy(graph));
  CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(buffers.device));
  CHECK(hipHostFree(buffers.host));
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
