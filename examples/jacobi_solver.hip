// An iterative solver that stops on convergence inside one graph launch. It finds the steady
// temperature of a plate with one hot edge by Jacobi's method, and checks it against the host's.
//
//   WHILE node:  clear change --- sweep a to b --- sweep b to a --- decide

#include <hip/hip_runtime.h>
#include <hipshot/conditional.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "check.hpp"

namespace {

constexpr unsigned kSide = 16;  // inner points; a border of fixed ones lies around them
constexpr unsigned kPitch = kSide + 2;
constexpr unsigned kPoints = kPitch * kPitch;
constexpr float kTolerance = 1e-3F;
constexpr unsigned kMostRounds = 10'000;

struct Progress {
  unsigned unsettledPoints;  // those that moved by more than the tolerance in this round
  unsigned rounds;
};

// Returns whether the point has moved by more than the tolerance.
__host__ __device__ bool relax(const float* from, float* to, unsigned row, unsigned column) {
  const unsigned point = (row + 1) * kPitch + column + 1;
  to[point] = (from[point - 1] + from[point + 1] + from[point - kPitch] + from[point + kPitch]) / 4;
  return std::abs(to[point] - from[point]) > kTolerance;
}

__host__ __device__ bool endRound(Progress& progress) {
  return ++progress.rounds < kMostRounds && progress.unsettledPoints != 0;
}

__global__ void sweep(const float* from, float* to, Progress* progress) {
  if (relax(from, to, threadIdx.y, threadIdx.x)) atomicAdd(&progress->unsettledPoints, 1);
}

__global__ void decide(Progress* progress, hipGraphConditionalHandle goesOn) {
  hipGraphSetConditional(goesOn, endRound(*progress));
}

// Two plates, which the sweeps write in turn.
std::vector<float> coldPlates() {
  std::vector<float> plates(size_t{2} * kPoints);
  std::fill_n(plates.begin(), kPitch, 100.0F);
  std::fill_n(plates.begin() + kPoints, kPitch, 100.0F);
  return plates;
}

Progress solveOnHost(float* a, float* b) {
  Progress progress{};
  do {
    progress.unsettledPoints = 0;
    for (const auto [from, to] : {std::pair(a, b), std::pair(b, a)}) {
      for (unsigned point = 0; point < kSide * kSide; ++point) {
        progress.unsettledPoints += relax(from, to, point / kSide, point % kSide);
      }
    }
  } while (endRound(progress));
  return progress;
}

hipGraphExec_t makeSolver(float* a, float* b, Progress* progress, hipStream_t stream) {
  hipGraph_t graph = nullptr;
  CHECK(hipGraphCreate(&graph, 0));
  hipGraphConditionalHandle goesOn = 0;
  CHECK(hipGraphConditionalHandleCreate(&goesOn, graph, 1, hipGraphCondAssignDefault));

  hipGraphNodeParams loop = {hipGraphNodeTypeConditional};
  loop.conditional.handle = goesOn;
  loop.conditional.type = hipGraphCondTypeWhile;
  loop.conditional.size = 1;
  hipGraphNode_t node = nullptr;
  CHECK(hipGraphAddNode(&node, graph, nullptr, 0, &loop));

  hipGraph_t body = loop.conditional.phGraph_out[0];
  CHECK(
      hipStreamBeginCaptureToGraph(stream, body, nullptr, nullptr, 0, hipStreamCaptureModeGlobal));
  CHECK(hipMemsetAsync(&progress->unsettledPoints, 0, sizeof(unsigned), stream));
  sweep<<<1, dim3(kSide, kSide), 0, stream>>>(a, b, progress);
  sweep<<<1, dim3(kSide, kSide), 0, stream>>>(b, a, progress);
  decide<<<1, 1, 0, stream>>>(progress, goesOn);
  CHECK(hipStreamEndCapture(stream, &body));

  hipGraphExec_t exec = nullptr;
  CHECK(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  CHECK(hipGraphDestroy(graph));
  return exec;
}

Progress solveOnGpu(std::vector<float>& plates) {
  const size_t bytes = plates.size() * sizeof(float);
  float* onGpu = nullptr;
  Progress* progress = nullptr;
  hipStream_t stream = nullptr;
  CHECK(hipMalloc(&onGpu, bytes));
  CHECK(hipMalloc(&progress, sizeof *progress));
  CHECK(hipStreamCreate(&stream));
  CHECK(hipMemcpy(onGpu, plates.data(), bytes, hipMemcpyHostToDevice));
  CHECK(hipMemset(progress, 0, sizeof *progress));

  hipGraphExec_t solver = makeSolver(onGpu, onGpu + kPoints, progress, stream);
  CHECK(hipGraphLaunch(solver, stream));

  Progress result{};
  CHECK(hipMemcpy(plates.data(), onGpu, bytes, hipMemcpyDeviceToHost));
  CHECK(hipMemcpy(&result, progress, sizeof result, hipMemcpyDeviceToHost));
  CHECK(hipGraphExecDestroy(solver));
  CHECK(hipStreamDestroy(stream));
  CHECK(hipFree(progress));
  CHECK(hipFree(onGpu));
  return result;
}

}  // namespace

int main() {
  CHECK(hipInit(0));
  if (!hipshotHasConditionalNodes()) {
    std::fputs("This HIP runtime has no conditional nodes.\n", stderr);
    return EXIT_FAILURE;
  }
  std::vector<float> plates = coldPlates();
  std::vector<float> expected = plates;
  const Progress onGpu = solveOnGpu(plates);
  const Progress onHost = solveOnHost(expected.data(), expected.data() + kPoints);
  const bool isCorrect = onGpu.rounds == onHost.rounds && plates == expected;
  std::printf("One launch ran %u rounds and the host %u. The centre is at %.3f degrees (%s).\n",
              onGpu.rounds, onHost.rounds, plates[kPitch / 2 * kPitch + kPitch / 2],
              isCorrect ? "correct" : "WRONG");
  return isCorrect ? EXIT_SUCCESS : EXIT_FAILURE;
}
