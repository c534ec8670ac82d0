#include "cells.hpp"

#include <algorithm>

namespace hipshot::differential {
namespace {

constexpr size_t kWord = sizeof(unsigned);
constexpr size_t kRegionBytes = kPackedCells * kWord + kSpacedCells * kSpacingBytes;
constexpr Cell kFirstOnGpus = firstOf(regionOnGpu(0));

unsigned* allocatePinned(size_t bytes) {
  unsigned* memory = nullptr;
  HIP_CALL(hipHostMalloc, &memory, bytes, hipHostMallocCoherent | hipHostMallocPortable);
  return memory;
}

}  // namespace

CellSet inEachRegion(unsigned first, unsigned count) {
  CellSet cells;
  for (Region region = 0; region < kRegionCount; ++region) {
    cells |= cellsFrom(firstOf(region) + first, count);
  }
  return cells;
}

Cells::Cells(int gpus)
    : gpus_(gpus),
      staging_(allocatePinned(sizeof(Values))),
      pinned_(allocatePinned(kRegionBytes)),
      pageable_(kRegionBytes / kWord),
      regions_{pinned_.get(), pageable_.data()} {
  for (int gpu = 0; gpu < gpus; ++gpu) {
    HIP_CALL(hipSetDevice, gpu);
    for (int peer = 0; peer < gpus; ++peer) {
      if (peer != gpu) HIP_CALL(hipDeviceEnablePeerAccess, peer, 0);
    }
  }
  for (int index = 0; index < kMaxGpus; ++index) {
    unsigned*& memory = regions_.at(regionOnGpu(index));
    HIP_CALL(hipSetDevice, index % gpus);
    HIP_CALL(hipMalloc, &memory, kRegionBytes);
    onGpus_.at(index).reset(memory);
  }
}

unsigned* Cells::address(Cell cell) const {
  const size_t position = cell % kCellsPerRegion;
  const size_t packed = std::min<size_t>(position, kPackedCells);
  return regions_.at(regionOf(cell)) + packed + (position - packed) * (kSpacingBytes / kWord);
}

CellSet Cells::near(int gpu) const {
  CellSet cells = cellsOf(kPinned) | cellsOf(kPageable);
  for (int index = gpu; index < kMaxGpus; index += gpus_) cells |= cellsOf(regionOnGpu(index));
  return cells;
}

void Cells::copyWithGpus(bool uploads, const CellSet& cells, hipStream_t stream) const {
  for (Cell first = kFirstOnGpus, count = 0; first < kCellCount; first += count) {
    count = first % kCellsPerRegion == 0 ? kPackedCells : 1;
    if ((cells & cellsFrom(first, count)).none()) continue;
    unsigned* const staged = staging_.get() + first;
    HIP_CALL(hipMemcpyAsync, uploads ? address(first) : staged, uploads ? staged : address(first),
             count * kWord, hipMemcpyDefault, stream);
  }
}

void Cells::load(const Values& values, const CellSet& cells, hipStream_t stream) {
  for (Cell cell = 0; cell < kFirstOnGpus; ++cell) *address(cell) = values[cell];
  std::ranges::copy(values, staging_.get());
  copyWithGpus(true, cells, stream);
}

void Cells::read(Values& values, const CellSet& cells, hipStream_t stream) {
  copyWithGpus(false, cells, stream);
  HIP_CALL(hipStreamSynchronize, stream);
  std::copy_n(staging_.get(), kCellCount, values.begin());
  for (Cell cell = 0; cell < kFirstOnGpus; ++cell) values[cell] = *address(cell);
}

}  // namespace hipshot::differential
