// Instantiates a graph for each argument:
//
//   pauses   a chain in which the host, an event and pageable memory each come between kernels
//   N        a chain of N kernels
//   wideN    N kernels side by side

#include <hip/hip_runtime.h>

#include <span>
#include <string>

#include "hip_calls.hpp"

namespace {

// Its name is markup to Graphviz.
template <class T>
__global__ void idle() {}

hipGraphNode_t addKernel(hipGraph_t graph, hipGraphNode_t after) {
  hipKernelNodeParams params{};
  params.func = reinterpret_cast<void*>(idle<int&>);
  hipGraphNode_t node = nullptr;
  HIP_CALL(hipGraphAddKernelNode, &node, graph, &after, after != nullptr ? 1 : 0, &params);
  return node;
}

void addPauses(hipGraph_t graph) {
  hipGraphNode_t pause = nullptr;
  hipGraphNode_t kernel = addKernel(graph, nullptr);
  const hipHostNodeParams call{[](void* /*data*/) {}, nullptr};
  HIP_CALL(hipGraphAddHostNode, &pause, graph, &kernel, 1, &call);

  kernel = addKernel(graph, pause);
  hipEvent_t event = nullptr;
  HIP_CALL(hipEventCreate, &event);
  HIP_CALL(hipGraphAddEventWaitNode, &pause, graph, &kernel, 1, event);

  kernel = addKernel(graph, pause);
  static int pageable = 0;
  void* memory = nullptr;
  HIP_CALL(hipMalloc, &memory, sizeof pageable);
  HIP_CALL(hipGraphAddMemcpyNode1D, &pause, graph, &kernel, 1, &pageable, memory, sizeof pageable,
           hipMemcpyDeviceToHost);
}

}  // namespace

int main(int argc, char** argv) try {
  for (const std::string shape : std::span(argv + 1, argv + argc)) {
    hipGraph_t graph = nullptr;
    HIP_CALL(hipGraphCreate, &graph, 0);
    if (shape == "pauses") {
      addPauses(graph);
    } else {
      const bool isWide = shape.starts_with("wide");
      hipGraphNode_t last = nullptr;
      for (int left = std::stoi(shape.substr(isWide ? 4 : 0)); left > 0; --left) {
        last = addKernel(graph, isWide ? nullptr : last);
      }
    }
    hipGraphExec_t exec = nullptr;
    HIP_CALL(hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
