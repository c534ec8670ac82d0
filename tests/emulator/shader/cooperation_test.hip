// Lanes, waves, workgroups and the host working together.
#include "harness.hpp"

// This needs the runtime's header first.
#include <hip/hip_cooperative_groups.h>

#include <atomic>
#include <catch2/catch_template_test_macros.hpp>
#include <chrono>

namespace {

constexpr U32 kBlocks = 5;
constexpr U32 kThreads = 200;

template <class T>
struct Totals {
  T sum;
  T least;
  T greatest;
  T swapped;
  T sumOfSwapped;
};

template <class T>
__device__ void contribute(Totals<T>& totals, T value) {
  atomicAdd(&totals.sum, value);
  atomicMin(&totals.least, value);
  atomicMax(&totals.greatest, value);
  atomicAdd(&totals.sumOfSwapped, atomicExch(&totals.swapped, value));
}

// Entry 0 is shared by the grid; each of the others is gathered in one workgroup's LDS.
template <class T>
__global__ void gatherTotals(Totals<T>* totals) {
  __shared__ Totals<T> shared;
  if (threadIdx.x == 0) shared = {0, 1000, 0, 0, 0};
  __syncthreads();
  contribute(shared, static_cast<T>(threadIdx.x) + 3);
  contribute(totals[0], static_cast<T>(threadIdx.x) + 3);
  __syncthreads();
  if (threadIdx.x == 0) totals[blockIdx.x + 1] = shared;
}

__device__ void applyBitAtomics(U32* words) {
  atomicOr(&words[0], 1U << threadIdx.x % 20);
  atomicXor(&words[1], threadIdx.x + 1);
  atomicInc(&words[2], 6);
  atomicDec(&words[3], 6);
  atomicSub(&words[4], 2);
  atomicCAS(&words[5], 0, 77);
  atomicCAS(&words[5], 1, 88);
}

__global__ void bitAtomics(U32* words) {
  __shared__ U32 shared[6];
  if (threadIdx.x < 6) shared[threadIdx.x] = 0;
  __syncthreads();
  applyBitAtomics(words);
  applyBitAtomics(shared);
  __syncthreads();
  if (threadIdx.x < 6) words[6 + threadIdx.x] = shared[threadIdx.x];
}

__global__ void count(U32* counter, U32 times) {
  for (U32 time = 0; time < times; ++time) atomicAdd_system(counter, 1);
}

__global__ void reduce(U32* sums) {
  __shared__ U32 partial[1024];
  partial[threadIdx.x] = threadIdx.x * blockIdx.x;
  for (U32 width = 512; width > 0; width /= 2) {
    __syncthreads();
    if (threadIdx.x >= width) return;  // waves that have ended no longer hold the barrier up
    partial[threadIdx.x] += partial[threadIdx.x + width];
  }
  sums[blockIdx.x] = partial[0];
}

// Each wave spins until all the later ones have been.
__global__ void takeTurnsInReverse(volatile U32* turn) {
  const U32 item = blockIdx.x * blockDim.x + threadIdx.x;
  if (item % kLanes != 0) return;
  const U32 later = (gridDim.x * blockDim.x - item) / kLanes - 1;
  while (*turn != later) {
  }
  *turn = later + 1;
}

__global__ void rotateAcrossGrid(U32* values, U32 times) {
  const auto grid = cooperative_groups::this_grid();
  for (U32 time = 0; time < times; ++time) {
    const U32 next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next + grid.thread_rank() / blockDim.x;
    grid.sync();
  }
}

__global__ void waitForTicks(I64 ticks, I64* cycles) {
  const I64 firstCycle = clock64();
  for (const I64 start = wall_clock64(); wall_clock64() - start < ticks;) {
  }
  *cycles = clock64() - firstCycle;
}

}  // namespace

TEST_CASE("exchanges between lanes") {
  const U32 size = waveSize();
  const U32 most = size * 5 / 8;
  CHECK_LANES(__lane_id(), lane);
  CHECK_LANES(__shfl(lane * 3, 17), 51);
  CHECK_LANES(__shfl_xor(lane, size / 2 + 1), lane ^ (size / 2 + 1));
  CHECK_LANES(__shfl_down(lane, 3, 16), lane % 16 < 13 ? lane + 3 : lane);
  CHECK_LANES(__ballot(lane % 4 == 1), 0x2222222222222222 >> (64 - size));
  CHECK_LANES(lane < most ? __ballot(1) : __any(lane == 3), lane < most ? (U64{1} << most) - 1 : 0);
  CHECK_LANES(lane > 9 ? __builtin_amdgcn_readfirstlane(lane) : 0, lane > 9 ? 10 : 0);
  CHECK_LANES(__builtin_amdgcn_readlane(lane * 2, most), U64{most} * 2);
  CHECK_LANES(__builtin_amdgcn_ds_permute((lane + 5) * 4, lane), (lane + 59) % size);
  CHECK_LANES(__builtin_amdgcn_ds_swizzle(lane, 0x101f), lane ^ 4);
  CHECK_LANES(__builtin_amdgcn_ds_swizzle(lane, 0x801b), lane ^ 3);
  CHECK_LANES(__builtin_amdgcn_update_dpp(99U, lane, 0xb1, 0xf, 0xf, false), lane ^ 1);
  CHECK_LANES(__builtin_amdgcn_update_dpp(99U, lane, 0x112, 0x7, 0xf, false),
              lane % 16 >= 2 && lane < 48 ? lane - 2 : 99);
  CHECK_LANES(lane + __builtin_amdgcn_update_dpp(0U, lane, 0x101, 0xf, 0xf, true),
              lane % 16 < 15 ? 2 * lane + 1 : lane);
}

TEMPLATE_TEST_CASE("arithmetic atomics", "", int, unsigned, unsigned long long, float, double) {
  const Shared<Totals<TestType>> totals(kBlocks + 1);
  totals[0].least = 1000;
  gatherTotals<<<kBlocks, kThreads>>>(totals.data());
  finishKernels();
  for (U32 index = 0; index <= kBlocks; ++index) {
    const auto& [sum, least, greatest, swapped, sumOfSwapped] = totals[index];
    const U32 expected = (index == 0 ? kBlocks : 1) * (kThreads * (kThreads + 5) / 2);
    CHECK(sum == static_cast<TestType>(expected));
    CHECK(least == 3);
    CHECK(greatest == kThreads + 2);
    CHECK(swapped + sumOfSwapped == sum);
  }
}

TEST_CASE("bit and counting atomics") {
  const Shared<U32> words(12);
  bitAtomics<<<1, 100>>>(words.data());
  finishKernels();
  const std::array<U32, 6> expected{0xfffff, 100, 100 % 7, 7 - 100 % 7, -200U, 77};
  for (U32 index = 0; index < 12; ++index) CHECK(words[index] == expected[index % 6]);
}

TEST_CASE("atomics lose nothing to the host's") {
  constexpr U32 kTimes = 20'000;
  const Shared<U32> counter(1);
  count<<<1, kLanes>>>(counter.data(), kTimes);
  U32 added = 0;
  while (hipStreamQuery(nullptr) == hipErrorNotReady) {
    for (U32 time = 0; time < 100; ++time, ++added) ++std::atomic_ref(counter[0]);
  }
  REQUIRE(hipDeviceSynchronize() == hipSuccess);
  CHECK(counter[0] == kTimes * kLanes + added);
}

TEST_CASE("barriers") {
  const Shared<U32> sums(kBlocks);
  reduce<<<kBlocks, 1024>>>(sums.data());
  finishKernels();
  for (U32 block = 0; block < kBlocks; ++block) CHECK(sums[block] == block * 1023 * 512);
}

TEST_CASE("spinning waves and workgroups let later ones run") {
  const Shared<U32> turn(1);
  takeTurnsInReverse<<<6, 4 * kLanes>>>(turn.data());
  finishKernels();
  CHECK(turn[0] == 24);
}

TEST_CASE("a cooperative grid that fills the GPU") {
  int perUnit = 0;
  int units = 0;
  REQUIRE(hipOccupancyMaxActiveBlocksPerMultiprocessor(&perUnit, rotateAcrossGrid, 128, 0) ==
          hipSuccess);
  REQUIRE(hipDeviceGetAttribute(&units, hipDeviceAttributeMultiprocessorCount, 0) == hipSuccess);
  U32 blocks = perUnit * units;
  const Shared<U32> values(size_t{blocks} * 128);
  U32* pointer = values.data();
  std::array<void*, 2> arguments{static_cast<void*>(&pointer), &blocks};
  REQUIRE(hipLaunchCooperativeKernel(rotateAcrossGrid, blocks, 128, arguments.data(), 0, nullptr) ==
          hipSuccess);
  finishKernels();
  // Each value has been through every workgroup once.
  for (const U32 value : values) REQUIRE(value == blocks * (blocks - 1) / 2);
}

TEST_CASE("the clocks run no faster than the device says") {
  int kilohertz = 0;
  REQUIRE(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeWallClockRate, 0) == hipSuccess);
  const I64 ticks = I64{kilohertz} * 20;
  const Shared<I64> cycles(1);
  const auto start = std::chrono::steady_clock::now();
  waitForTicks<<<1, 1>>>(ticks, cycles.data());
  finishKernels();
  CHECK(std::chrono::steady_clock::now() - start >= std::chrono::milliseconds(20));
  // RDNA3 counts cycles in 20 bits, which wrap meanwhile.
  if (!isRdna()) CHECK(cycles[0] >= ticks);
}
