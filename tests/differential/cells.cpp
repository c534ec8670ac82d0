#include "cells.hpp"

#include <algorithm>

namespace hipshot::differential {
namespace {

constexpr size_t kRegionBytes = kCellsPerRegion * sizeof(unsigned);
constexpr std::array kGpuRegions = {Region::FirstGpu, Region::LastGpu};

}  // namespace

Cells::Cells(int gpus) {
  unsigned* memory = nullptr;
  HIP_CALL(hipHostMalloc, &memory, sizeof(Values), hipHostMallocCoherent | hipHostMallocPortable);
  pinned_.reset(memory);
  for (int index = 0; index < 2; ++index) {
    HIP_CALL(hipSetDevice, index % gpus);
    if (gpus == 2) HIP_CALL(hipDeviceEnablePeerAccess, 1 - index, 0);
    HIP_CALL(hipMalloc, &memory, kRegionBytes);
    onGpus_.at(index).reset(memory);
  }
  regions_ = {pinned_.get(), onGpus_[0].get(), onGpus_[1].get(), pageable_.data()};
}

void Cells::load(const Values& values, hipStream_t stream) {
  std::ranges::copy(values, pinned_.get());
  std::copy_n(&values[firstOf(Region::Pageable)], kCellsPerRegion, pageable_.begin());
  for (const Region region : kGpuRegions) {
    const Cell first = firstOf(region);
    HIP_CALL(hipMemcpyAsync, address(first), pinned_.get() + first, kRegionBytes, hipMemcpyDefault,
             stream);
  }
}

void Cells::read(Values& values, hipStream_t stream) {
  for (const Region region : kGpuRegions) {
    const Cell first = firstOf(region);
    HIP_CALL(hipMemcpyAsync, pinned_.get() + first, address(first), kRegionBytes, hipMemcpyDefault,
             stream);
  }
  HIP_CALL(hipStreamSynchronize, stream);
  std::copy_n(pinned_.get(), kCellCount, values.begin());
  std::ranges::copy(pageable_, &values[firstOf(Region::Pageable)]);
}

}  // namespace hipshot::differential
