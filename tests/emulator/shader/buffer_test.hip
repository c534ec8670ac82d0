// The accesses past an end on which hand-written kernels, such as rocBLAS's, rely.
#include <numeric>

#include "harness.hpp"

namespace {

using Words __attribute__((ext_vector_type(4))) = U32;

constexpr U32 kWords = 4 * kLanes;
constexpr U32 kSkipped = 3;  // words: two by the scalar offset, and one by the instruction's
constexpr U32 kInside = 101;

__device__ Words descriptorOf(U32* memory) {
  const auto address = reinterpret_cast<U64>(memory);
  return {static_cast<U32>(address), static_cast<U32>(address >> 32), kInside * 4, 0x20000};
}

// Each lane reads four words, writes them back doubled, and adds to the first.
__global__ void useBuffer(U32* memory, Words* loaded, U32* beforeAdding) {
  const Words buffer = descriptorOf(memory);
  const U32 offset = threadIdx.x * sizeof(Words);
  Words words;
  asm volatile("buffer_load_dwordx4 %0, %1, %2, 8 offen offset:4\n s_waitcnt vmcnt(0)"
               : "=v"(words)
               : "v"(offset), "s"(buffer));
  loaded[threadIdx.x] = words;
  asm volatile("buffer_store_dwordx4 %0, %1, %2, 8 offen offset:4" ::"v"(words * 2 + 1),
               "v"(offset), "s"(buffer));
  U32 value = 1000;
  asm volatile("buffer_atomic_add %0, %1, %2, 8 offen offset:4 glc\n s_waitcnt vmcnt(0)"
               : "+v"(value)
               : "v"(offset), "s"(buffer));
  beforeAdding[threadIdx.x] = value;
}

__global__ void clearFromLds(Words* words) {
  Words value = words[threadIdx.x];
  asm volatile("ds_read_b128 %0, %1\n s_waitcnt lgkmcnt(0)" : "+v"(value) : "v"(0xf00000));
  words[threadIdx.x] = value;
}

}  // namespace

TEST_CASE("a raw buffer ends between two words of one access") {
  const Shared<U32> memory(kSkipped + kWords);
  const Shared<U32> loaded(kWords);
  const Shared<U32> beforeAdding(kLanes);
  std::iota(memory.begin(), memory.end(), 0);
  useBuffer<<<1, kLanes>>>(memory.data(), reinterpret_cast<Words*>(loaded.data()),
                           beforeAdding.data());
  finishKernels();
  for (U32 word = 0; word < kWords; ++word) {
    CAPTURE(word);
    const U32 at = kSkipped + word;
    const bool isFirst = word % 4 == 0;
    REQUIRE(loaded[word] == (at < kInside ? at : 0));
    REQUIRE(memory[at] == (at < kInside ? at * 2 + 1 + (isFirst ? 1000 : 0) : at));
    if (isFirst) REQUIRE(beforeAdding[word / 4] == (at < kInside ? at * 2 + 1 : 0));
  }
}

TEST_CASE("LDS reads as zeros where rocBLAS expects them") {
  const Shared<U32> words(kWords);
  std::iota(words.begin(), words.end(), 1);
  clearFromLds<<<1, kLanes>>>(reinterpret_cast<Words*>(words.data()));
  finishKernels();
  CHECK(std::vector(words.begin(), words.end()) == std::vector<U32>(kWords));
}
