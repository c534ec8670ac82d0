#include <hip/hip_runtime.h>
#include <hipshot/conditional.h>

#include "kernels.hpp"

namespace hipshot::differential {
namespace {

__global__ void mix(Mix step) { step.apply(); }

// Kernels with scratch memory take the base packet format whatever the others take.
__global__ void mixThroughScratch(Mix step) {
  constexpr unsigned kSize = 64;
  volatile unsigned table[kSize];
  table[step.salt % kSize] = step.salt;
  step.salt = table[step.salt % kSize];
  step.apply();
}

__global__ void decide(Mix step, hipGraphConditionalHandle condition, unsigned bodyCount) {
  step.apply();
  hipGraphSetConditional(condition, decisionFrom(*step.output, bodyCount));
}

__global__ void countRound(unsigned* round, hipGraphConditionalHandle condition) {
  hipGraphSetConditional(condition, *round = nextRound(*round));
}

}  // namespace

void* mixKernel(bool usesScratch) {
  return reinterpret_cast<void*>(usesScratch ? mixThroughScratch : mix);
}

void* decideKernel() { return reinterpret_cast<void*>(decide); }
void* countRoundKernel() { return reinterpret_cast<void*>(countRound); }

}  // namespace hipshot::differential
