// The module that the tests load. The build compiles it in many ways.

#include <hip/hip_runtime.h>

#include "module.hpp"

__device__ int table[3] = {10, 20, 30};
__device__ int* relocated = table;
__managed__ int shared = 5;

extern "C" __global__ void describe(Shape* shape, dim3 block) {
  const unsigned blocks[] = {gridDim.x, gridDim.y, gridDim.z};
  const unsigned sizes[] = {blockDim.x, blockDim.y, blockDim.z};
  const unsigned index[] = {blockIdx.x * block.x + threadIdx.x, blockIdx.y * block.y + threadIdx.y,
                            blockIdx.z * block.z + threadIdx.z};
  const unsigned blockIndex[] = {blockIdx.x, blockIdx.y, blockIdx.z};
  atomicAdd(&shape->workItems, 1);
  for (int axis = 0; axis < 3; ++axis) {
    shape->blocks[axis] = blocks[axis];
    if (blockIndex[axis] == 0) shape->firstBlockSize[axis] = sizes[axis];
    if (blockIndex[axis] + 1 == blocks[axis]) shape->lastBlockSize[axis] = sizes[axis];
    atomicMax(&shape->extent[axis], index[axis] + 1);
  }
}

extern "C" __global__ void addUp(int* sum, int extra) {
  *sum = *relocated + table[1] + table[2] + shared++ + extra;
}

extern "C" __global__ void greet(int number) { printf("module %d\n", number); }

// One format is known to the compiler, and one is not.
extern "C" __global__ void report(const char* format, int number) {
  printf("%s, %d %5.2f 100%%\n", "a:b", number, number / 2.0);
  printf(format, number);
}

// In each round, every block takes the value of the next one. The barrier is grid_group::sync()'s.
extern "C" __global__ void rotate(unsigned* values, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const unsigned next = values[(blockIdx.x + 1) % gridDim.x];
    __ockl_grid_sync();
    values[blockIdx.x] = next;
    __ockl_grid_sync();
  }
}
