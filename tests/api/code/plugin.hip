// A library that the tests open and close.

#include <hip/hip_runtime.h>

namespace {

__device__ int step = 7;

__global__ void advance(int* value) { *value += step; }

}  // namespace

extern "C" void* pluginKernel() { return reinterpret_cast<void*>(advance); }
