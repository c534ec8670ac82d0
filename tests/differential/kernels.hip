#include <hip/hip_runtime.h>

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

}  // namespace

void* mixKernel(bool usesScratch) {
  return reinterpret_cast<void*>(usesScratch ? mixThroughScratch : mix);
}

}  // namespace hipshot::differential
