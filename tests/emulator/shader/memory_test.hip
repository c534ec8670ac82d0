#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>

#include "harness.hpp"

namespace {

constexpr U32 kItems = 256;

template <U32 kWords>
struct alignas(kWords == 3 ? 4 : kWords * 4) Words {
  U32 word[kWords];
};

// Copies through LDS. Items from `count` on take no part, and a stride of 1 is contiguous.
template <class T>
__global__ void gather(const T* from, T* to, U32 stride, U32 count) {
  __shared__ T staged[kItems];
  if (threadIdx.x < count) staged[threadIdx.x] = from[threadIdx.x * stride % count];
  __syncthreads();
  if (threadIdx.x < count) to[count - 1 - threadIdx.x] = staged[count - 1 - threadIdx.x];
}

__global__ void sumNeighbours(U64* sums) {
  extern __shared__ U32 narrow[];
  __shared__ U64 wide[kItems];
  for (const U32 offset : {0, 64, 128, 192}) {
    narrow[threadIdx.x + offset] = threadIdx.x + offset;
    wide[threadIdx.x + offset] = U64{threadIdx.x + offset} << 32;
  }
  __syncthreads();
  const U32 at = threadIdx.x;
  sums[at] = narrow[at] + narrow[at + 3] + narrow[at + 128] + wide[at + 1] + wide[at + 64];
}

[[gnu::noinline]] __device__ void addThroughFlatPointer(U32* pointer, U32 value) {
  *pointer += value;
}

// Neighbouring lanes of one instruction reach all three address spaces.
__global__ void mixAddressSpaces(U32* global) {
  __shared__ U32 shared[kLanes];
  U32 local = 0;
  const U32 lane = threadIdx.x;
  shared[lane] = 0;
  addThroughFlatPointer(lane % 3 == 0   ? &global[lane]
                        : lane % 3 == 1 ? &shared[lane]
                                        : &local,
                        lane);
  global[lane] += shared[lane] * 100 + local * 10000;
}

__global__ void recordCoordinates(U32* out) {
  const U32 x = blockIdx.x * blockDim.x + threadIdx.x;
  const U32 y = blockIdx.y * blockDim.y + threadIdx.y;
  const U32 z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] += 1 + x + 100 * y + 10000 * z;
}

__global__ void roundTripThroughAccumulators([[maybe_unused]] U32* values) {
#ifdef __GFX9__
  U32 parked = 0;
  U32 moved = 0;
  asm volatile("v_accvgpr_write_b32 %0, %1" : "=a"(parked) : "v"(values[threadIdx.x]));
  asm volatile("v_accvgpr_mov_b32 %0, %1" : "=&a"(moved) : "a"(parked));
  values[threadIdx.x] = moved + 1;
#endif
}

__global__ void indexScalarRegisters(U32* value, U32 index) {
  asm volatile(
      "s_mov_b32 m0, %1\n s_nop 0\n s_movreld_b32 s20, 42\n s_movrels_b32 s20, s20\n"
      "s_add_u32 %0, s20, s23"
      : "=s"(index)
      : "s"(__builtin_amdgcn_readfirstlane(static_cast<int>(index)))
      : "s20", "s23", "scc");
  *value = index;
}

__global__ void loadHalves(U32* words) {
  U32 low = 0x11111111;
  U32 high = 0x22222222;
  asm volatile(
      "global_load_short_d16 %0, %2, off\n global_load_short_d16_hi %1, %2, off\n"
      "s_waitcnt vmcnt(0)"
      : "+&v"(low), "+&v"(high)
      : "v"(words)
      : "memory");
  words[0] = low;
  words[1] = high;
}

__global__ void useTheHeap(U32* sums) {
  auto* block = static_cast<volatile U32*>(malloc((threadIdx.x + 1) * sizeof(U32)));
  for (U32 index = 0; index <= threadIdx.x; ++index) block[index] = index;
  for (U32 index = 0; index <= threadIdx.x; ++index) sums[threadIdx.x] += block[index];
  free(const_cast<U32*>(block));
}

}  // namespace

TEMPLATE_TEST_CASE("loads and stores of every width", "", U8, U16, U32, Words<2>, Words<3>,
                   Words<4>) {
  const U32 stride = GENERATE(1, 7);
  const U32 count = GENERATE(kItems, 101U);
  const Shared<TestType> from(kItems);
  const Shared<TestType> to(kItems);
  std::ranges::generate(std::as_writable_bytes(std::span<TestType>(from)),
                        [random = std::minstd_rand()]() mutable { return std::byte(random()); });
  gather<<<1, kItems>>>(from.data(), to.data(), stride, count);
  finishKernels();

  std::vector<TestType> expected(kItems);
  for (U32 index = 0; index < count; ++index) expected[index] = from[index * stride % count];
  CHECK(std::memcmp(to.data(), expected.data(), to.size_bytes()) == 0);
}

TEST_CASE("paired accesses to static and dynamic LDS") {
  const Shared<U64> sums(kLanes);
  sumNeighbours<<<1, kLanes, kItems * sizeof(U32)>>>(sums.data());
  finishKernels();
  for (U64 at = 0; at < kLanes; ++at) REQUIRE(sums[at] == 3 * at + 131 + ((2 * at + 65) << 32));
}

TEST_CASE("flat pointers reach global, shared and private memory") {
  const Shared<U32> out(kLanes);
  mixAddressSpaces<<<1, kLanes>>>(out.data());
  finishKernels();
  for (U32 lane = 0; lane < kLanes; ++lane) {
    REQUIRE(out[lane] == lane * std::array{1, 100, 10000}[lane % 3]);
  }
}

TEST_CASE("every work-item of a three-dimensional grid runs once") {
  const Shared<U32> out(size_t{15} * 14 * 12);
  recordCoordinates<<<dim3(3, 2, 4), dim3(5, 7, 3)>>>(out.data());
  finishKernels();
  for (U32 index = 0; index < out.size(); ++index) {
    REQUIRE(out[index] == 1 + index % 15 + 100 * (index / 15 % 14) + 10000 * (index / 15 / 14));
  }
}

TEST_CASE("accumulator registers") {
  if (isRdna()) SKIP("RDNA has none");
  const Shared<U32> values(kLanes);
  std::iota(values.begin(), values.end(), 5);
  roundTripThroughAccumulators<<<1, kLanes>>>(values.data());
  finishKernels();
  for (U32 lane = 0; lane < kLanes; ++lane) REQUIRE(values[lane] == lane + 6);
}

TEST_CASE("indexed scalar registers") {
  const Shared<U32> value(1);
  indexScalarRegisters<<<1, 1>>>(value.data(), 3);
  finishKernels();
  CHECK(value[0] == 84);
}

TEST_CASE("a load into half a register clears the other half, but not on RDNA") {
  const Shared<U32> words(2);
  words[0] = 0x12348765;
  loadHalves<<<1, 1>>>(words.data());
  finishKernels();
  CHECK(words[0] == (isRdna() ? 0x11118765 : 0x00008765));
  CHECK(words[1] == (isRdna() ? 0x87652222 : 0x87650000));
}

TEST_CASE("device malloc") {
  // Unoptimised, the allocator needs more than the default stack.
  REQUIRE(hipDeviceSetLimit(hipLimitStackSize, 4096) == hipSuccess);
  const Shared<U32> sums(100);
  useTheHeap<<<1, 100>>>(sums.data());
  finishKernels();
  for (U32 item = 0; item < 100; ++item) REQUIRE(sums[item] == item * (item + 1) / 2);
}

TEST_CASE("the runtime's own fill and copy kernels") {
  constexpr size_t kSize = 100'003;
  const size_t offset = GENERATE(0, 1, 4);
  U8* device = nullptr;
  REQUIRE(hipMalloc(&device, 2 * kSize + 64) == hipSuccess);
  std::vector<U8> expected(kSize);
  std::iota(expected.begin(), expected.end(), 0);
  REQUIRE(hipMemcpy(device, expected.data(), kSize, hipMemcpyDefault) == hipSuccess);
  REQUIRE(hipMemset(device + offset, 0xab, kSize / 2) == hipSuccess);
  std::fill_n(&expected[offset], kSize / 2, 0xab);

  U8* copy = device + kSize + 13 + offset;
  REQUIRE(hipMemcpy(copy, device, kSize, hipMemcpyDefault) == hipSuccess);
  std::vector<U8> actual(kSize);
  REQUIRE(hipMemcpy(actual.data(), copy, kSize, hipMemcpyDefault) == hipSuccess);
  CHECK(std::ranges::equal(actual, expected));
  REQUIRE(hipFree(device) == hipSuccess);
}
