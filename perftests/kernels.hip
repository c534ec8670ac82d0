#include <hip/hip_runtime.h>

#include <array>
#include <cstdint>
#include <utility>

#include "kernels.hpp"
#include "shapes.hpp"

namespace hipshot::perf {
namespace {

template <size_t>
using Word = std::uint64_t;

template <size_t kBytes>
struct Rest {
  char bytes[kBytes];
};

template <size_t kKernel, class... Ballast>
__global__ void spin(std::uint64_t ticks, Ballast... /*unused*/) {
  // Like most real kernels, those of `decode` read their geometry from the hidden arguments.
  if (kKernel != 0 && blockIdx.x * blockDim.x + threadIdx.x != 0) return;
  const std::uint64_t start = wall_clock64();
  while (wall_clock64() - start < ticks) {
  }
}

template <size_t kKernel>
void* addressOf() {
  constexpr size_t kBytes = argumentBytesOf(kKernel);
  constexpr size_t kWords = std::min(kBytes / sizeof(std::uint64_t), kMaxWordArguments);
  constexpr size_t kRestBytes = kBytes - kWords * sizeof(std::uint64_t);
  return []<size_t... kIndex>(std::index_sequence<kIndex...>) {
    if constexpr (kRestBytes == 0) {
      return reinterpret_cast<void*>(spin<kKernel, Word<kIndex>...>);
    } else {
      return reinterpret_cast<void*>(spin<kKernel, Word<kIndex>..., Rest<kRestBytes>>);
    }
  }(std::make_index_sequence<kWords - 1>());
}

}  // namespace

void* kernelAddress(size_t kernel) {
  static const auto addresses = []<size_t... kKernel>(std::index_sequence<kKernel...>) {
    return std::array{addressOf<kKernel>()...};
  }(std::make_index_sequence<kKernelCount>());
  return addresses.at(kernel);
}

}  // namespace hipshot::perf
