#include "work/lowering.hpp"

#include <bit>
#include <memory>

#include "base/utility.hpp"
#include "embedded/blit_kernels.hpp"

namespace hipshot::work {
namespace {

struct BlitKernels {
  explicit BlitKernels(device::Device& device) {
    const auto kernels =
        code::loadBuiltinKernels(device, embedded::blitKernels(),
                                 std::array{"hipshotCopy", "hipshotFill", "hipshotWrite",
                                            "hipshotArmGridBarrier", "hipshotPoll"});
    copy = kernels[0];
    fill = kernels[1];
    write = kernels[2];
    armGridBarrier = kernels[3];
    poll = kernels[4];
  }

  const code::Kernel* copy;
  const code::Kernel* fill;
  const code::Kernel* write;
  const code::Kernel* armGridBarrier;
  const code::Kernel* poll;
};

blit::Side sideOf(const Region& region) {
  return {reinterpret_cast<blit::Size>(region.address), region.rowPitch, region.slicePitch};
}

// Rows that follow each other without a gap on both sides are one row, which moves in wider pieces.
Extent joinRows(const Extent& box, const Region& one, const Region& other) {
  const bool hasGaps = one.rowPitch != box.width || other.rowPitch != box.width;
  return hasGaps ? box : Extent{box.width * box.height, 1, box.depth};
}

}  // namespace

uint32_t patternOf(const Fill& fill) {
  if (fill.elementBytes == 1) return (fill.value & 0xffU) * 0x01010101U;
  return fill.elementBytes == 2 ? (fill.value & 0xffffU) * 0x00010001U : fill.value;
}

const code::Kernel& gridBarrierArmingKernel(device::Device& device) {
  return *device::stateOf<BlitKernels>(device).armGridBarrier;
}

void Lowering::lowerTransfer(const Operation& operation) {
  launch_ = std::construct_at(&blit_);
  if (const auto* copy = std::get_if<Copy>(&operation)) {
    lower(*copy);
  } else if (const auto* fill = std::get_if<Fill>(&operation)) {
    lower(*fill);
  } else {
    lower(std::get<WordAccesses>(operation));
  }
}

void Lowering::lower(const Copy& copy) {
  copy_ = {planSweep(*copy.device, joinRows(copy.extent, copy.to, copy.from)), sideOf(copy.to),
           sideOf(copy.from)};
  const auto& kernels = device::stateOf<BlitKernels>(*copy.device);
  blit_.kernel = copy.from.isPolled ? kernels.poll : kernels.copy;
  blit_.arguments = as_bytes(std::span(&copy_, 1));
  readsOutside_ = copy.from.reach != Reach::Local;
  writesOutside_ = copy.to.reach != Reach::Local;
}

void Lowering::lower(const Fill& fill) {
  fill_ = {planSweep(*fill.device, joinRows(fill.extent, fill.to, fill.to)), sideOf(fill.to),
           patternOf(fill)};
  blit_.kernel = device::stateOf<BlitKernels>(*fill.device).fill;
  blit_.arguments = as_bytes(std::span(&fill_, 1));
  writesOutside_ = fill.to.reach != Reach::Local;
}

void Lowering::lower(const WordAccesses& words) {
  writes_ = words.accesses;
  blit_.kernel = device::stateOf<BlitKernels>(*words.device).write;
  writesOutside_ = true;
}

void Lowering::writeWordList(std::byte* block) const {
  auto* list = reinterpret_cast<blit::Write*>(block + blit_.kernel->blockBytes(false));
  new (block) blit::WriteArguments{writes_.size(), list};
  for (const WordAccess& access : writes_) {
    *list++ = {sideOf(access.word).address, access.value, access.bytes};
  }
}

// Narrow rows share a workgroup, and the grid is no larger than keeps every compute unit full.
blit::Sweep Lowering::planSweep(const device::Device& device, const Extent& extent) {
  constexpr size_t kBlocksPerComputeUnit = 8;
  constexpr size_t kWorkgroup = blit::kMaxWorkgroupSize;
  const size_t chunks = divideRoundingUp(extent.width, blit::kChunkBytes);
  const size_t blockWidth = std::bit_ceil(std::min(chunks, kWorkgroup));
  const size_t blockHeight = std::min(extent.height, kWorkgroup >> std::countr_zero(blockWidth));

  size_t budget = device.computeUnits * kBlocksPerComputeUnit;
  const auto blocksFor = [&budget](size_t items, size_t perBlock) {
    if (items <= perBlock) return 1U;
    const size_t blocks = std::min(divideRoundingUp(items, perBlock), budget);
    budget /= blocks;
    return static_cast<uint32_t>(blocks);
  };
  aql::Geometry& shape = blit_.geometry;
  shape.blocks = {blocksFor(chunks, blockWidth), blocksFor(extent.height, blockHeight),
                  blocksFor(extent.depth, 1)};
  shape.blockSize = {static_cast<uint16_t>(blockWidth), static_cast<uint16_t>(blockHeight), 1};
  return {extent.width,       extent.height,
          extent.depth,       {shape.blocks[0], shape.blocks[1], shape.blocks[2]},
          shape.blockSize[0], shape.blockSize[1]};
}

}  // namespace hipshot::work
