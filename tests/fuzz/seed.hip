// A small module with one of everything that a loader reads.

#include <hip/hip_runtime.h>

__device__ int table[3] = {10, 20, 30};
__device__ int* relocated = table;
__device__ int zeroed[4];
__managed__ int shared = 5;

extern "C" __global__ void addUp(int* sum) { *sum = *relocated + zeroed[*sum] + shared; }
