// A library that leaves work in flight, and more to do for the thread that called it.

#include <hip/hip_runtime.h>

namespace {

__global__ void count(int* counter) { atomicAdd(counter, 1); }

}  // namespace

extern "C" int* startCounting(int times) {
  int* counter = nullptr;
  if (hipHostMalloc(&counter, sizeof *counter) != hipSuccess) return nullptr;
  *counter = 0;
  for (int i = 0; i < times; ++i) count<<<1, 1, 0, hipStreamPerThread>>>(counter);
  return counter;
}
