// Launches the kernel that its argument names. All but `print` go wrong; those in assembly do so at
// a known offset.
#undef NDEBUG
#include <hip/hip_runtime.h>

#include <cassert>
#include <map>
#include <string>

extern "C" {

__global__ void unimplemented() { asm volatile("s_nop 0\n s_nop 0\n s_ttracedata"); }

__global__ void invalid() { asm volatile("s_nop 0\n .long 0xffffffff"); }

__global__ void wild() {
  asm volatile(
      "v_mov_b32 v2, 16\n v_mov_b32 v3, 0\n s_nop 0\n global_store_dword v[2:3], v0, off" ::
          : "v2", "v3");
}

__global__ void pastLds() { asm volatile("v_mov_b32 v2, 64\n ds_read_b32 v2, v2" ::: "v2"); }

__global__ void failAssertion() { assert(threadIdx.x != 1); }

__global__ void print() { printf("item %u of %s: %.2f\n", threadIdx.x, "two", threadIdx.x / 4.0); }
}

int main(int count, char** arguments) {
  const std::map<std::string, void (*)()> kernels{
      {"unimplemented", unimplemented}, {"invalid", invalid}, {"wild", wild}, {"pastLds", pastLds},
      {"failAssertion", failAssertion}, {"print", print}};
  const auto kernel = count == 2 ? kernels.find(arguments[1]) : kernels.end();
  if (kernel == kernels.end()) return 2;
  kernel->second<<<1, 2>>>();
  return hipDeviceSynchronize() == hipSuccess ? 0 : 1;
}
