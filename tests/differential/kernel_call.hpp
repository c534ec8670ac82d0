#pragma once

#include "kernels.hpp"
#include "perftests/hip_handles.hpp"

namespace hipshot::differential {

// The parameters of one Mix as a kernel, with what they point to.
struct KernelCall {
  explicit KernelCall(const Mix& mix, bool usesScratch = false) : mix(mix) {
    params.func = mixKernel(usesScratch);
  }
  KernelCall(const KernelCall&) = delete;

  void launch(hipStream_t stream) const {
    HIP_CALL(hipLaunchKernel, params.func, params.gridDim, params.blockDim, params.kernelParams, 0,
             stream);
  }

  Mix mix;
  void* argument = &mix;
  hipKernelNodeParams params = {.blockDim = 1, .gridDim = 1, .kernelParams = &argument};
};

}  // namespace hipshot::differential
