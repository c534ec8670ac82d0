// A graph that lacks an edge, for the emulator's strict mode to find.
//
//   missing_edge [mended]
//
//   fill ---+--- scale ----+--- add
//           +--- square ...:           only `mended` has the dotted edge

#include <hip/hip_runtime.h>

#include <cstdio>
#include <string_view>

#include "check.hpp"

constexpr unsigned kValues = 64;

struct Arrays {
  unsigned input[kValues];
  unsigned scaled[kValues];
  unsigned squared[kValues];
  unsigned sum[kValues];
};

__global__ void fill(Arrays* a) { a->input[threadIdx.x] = threadIdx.x; }
__global__ void scale(Arrays* a) { a->scaled[threadIdx.x] = 3 * a->input[threadIdx.x]; }
__global__ void square(Arrays* a) {
  a->squared[threadIdx.x] = a->input[threadIdx.x] * a->input[threadIdx.x];
}
__global__ void add(Arrays* a) {
  a->sum[threadIdx.x] = a->scaled[threadIdx.x] + a->squared[threadIdx.x];
}

hipGraphNode_t addKernel(hipGraph_t graph, std::initializer_list<hipGraphNode_t> after,
                         void (*kernel)(Arrays*), Arrays* arrays) {
  void* arguments[] = {static_cast<void*>(&arrays)};
  hipKernelNodeParams params{};
  params.func = reinterpret_cast<void*>(kernel);
  params.gridDim = dim3(1);
  params.blockDim = dim3(kValues);
  params.kernelParams = arguments;
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddKernelNode(&node, graph, after.begin(), after.size(), &params));
  return node;
}

int main(int argc, char** argv) {
  Arrays* arrays = nullptr;
  CHECK(hipMalloc(&arrays, sizeof *arrays));
  hipGraph_t graph = nullptr;
  CHECK(hipGraphCreate(&graph, 0));
  hipGraphNode_t filled = addKernel(graph, {}, fill, arrays);
  hipGraphNode_t scaled = addKernel(graph, {filled}, scale, arrays);
  hipGraphNode_t squared = addKernel(graph, {filled}, square, arrays);
  hipGraphNode_t added = addKernel(graph, {scaled}, add, arrays);
  if (argc > 1 && std::string_view(argv[1]) == "mended") {
    CHECK(hipGraphAddDependencies(graph, &squared, &added, 1));
  }

  hipGraphExec_t exec = nullptr;
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  // From the second launch on, the squares of the one before hide the fault.
  for (int launch = 0; launch < 10; ++launch) CHECK(hipGraphLaunch(exec, nullptr));
  unsigned last = 0;
  CHECK(hipMemcpy(&last, &arrays->sum[kValues - 1], sizeof last, hipMemcpyDeviceToHost));
  std::printf("3 * 63 + 63 * 63 = %u\n", last);
  CHECK(hipDeviceSynchronize());
  CHECK(hipGraphExecDestroy(exec));
  CHECK(hipGraphDestroy(graph));
  CHECK(hipFree(arrays));
}
