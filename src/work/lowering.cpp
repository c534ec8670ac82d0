#include "work/lowering.hpp"

#include <bit>
#include <memory>

#include "base/utility.hpp"
#include "device/quirks.hpp"
#include "embedded/blit_kernels.hpp"

namespace hipshot::work {
namespace {

struct BlitKernels {
  explicit BlitKernels(device::Device& device) {
    const auto kernels =
        code::loadBuiltinKernels(device, embedded::blitKernels(),
                                 std::array{"hipshotCopy", "hipshotFill", "hipshotWrite",
                                            "hipshotArmGridBarrier", "hipshotPoll", "hipshotWait"});
    copy = kernels[0];
    fill = kernels[1];
    write = kernels[2];
    armGridBarrier = kernels[3];
    poll = kernels[4];
    wait = kernels[5];
  }

  const code::Kernel* copy;
  const code::Kernel* fill;
  const code::Kernel* write;
  const code::Kernel* armGridBarrier;
  const code::Kernel* poll;
  const code::Kernel* wait;
};

blit::Side sideOf(const Region& region) {
  return {reinterpret_cast<blit::Size>(region.address), region.rowPitch, region.slicePitch};
}

bool isWrite(const WordAccess& access) { return access.kind == WordAccess::Kind::Write; }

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

void loadOwnKernels(device::Device& device) { device::stateOf<BlitKernels>(device); }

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
  readsOutside_ = copy.from.reach != Reach::Local;
  writesOutside_ = copy.to.reach != Reach::Local;
  copy_ = {planSweep(*copy.device, joinRows(copy.extent, copy.to, copy.from)), sideOf(copy.to),
           sideOf(copy.from)};
  const auto& kernels = device::stateOf<BlitKernels>(*copy.device);
  blit_.kernel = copy.from.isPolled ? kernels.poll : kernels.copy;
  blit_.arguments = as_bytes(std::span(&copy_, 1));
}

void Lowering::lower(const Fill& fill) {
  writesOutside_ = fill.to.reach != Reach::Local;
  fill_ = {planSweep(*fill.device, joinRows(fill.extent, fill.to, fill.to)), sideOf(fill.to),
           patternOf(fill)};
  blit_.kernel = device::stateOf<BlitKernels>(*fill.device).fill;
  blit_.arguments = as_bytes(std::span(&fill_, 1));
}

void Lowering::lower(const WordAccesses& words) {
  words_ = words.accesses;
  const auto& kernels = device::stateOf<BlitKernels>(*words.device);
  blit_.kernel = std::ranges::all_of(words_, isWrite) ? kernels.write : kernels.wait;
  writesOutside_ = true;
}

bool Lowering::writesWords() const { return std::ranges::any_of(words_, isWrite); }

bool Lowering::armsGridBarrier() const {
  return launch_->cooperative && device::gridBarrierNeedsWaveSyncUnit(launch_->kernel->device->isa);
}

// Doubling the block keeps its alignment, which follows from its size.
size_t Lowering::trailerBytes() const {
  return armsGridBarrier() ? launch_->kernel->blockBytes(true)
                           : words_.size() * sizeof(blit::WordAccess);
}

void Lowering::writeTrailer(std::byte* block) const {
  std::byte* trailer = block + launch_->kernel->blockBytes(launch_->cooperative);
  if (armsGridBarrier()) {
    const aql::Geometry& shape = launch_->geometry;
    new (trailer) uint32_t(shape.blocks[0] * shape.blocks[1] * shape.blocks[2] - 1);
  } else if (!words_.empty()) {
    auto* list = reinterpret_cast<blit::WordAccess*>(trailer);
    new (block) blit::WordArguments{words_.size(), list};
    std::ranges::transform(words_, list, &WordAccess::forKernel);
  }
}

aql::Packet Lowering::armingPacket(const std::byte* block) const {
  const KernelLaunch arming = {
      .kernel = device::stateOf<BlitKernels>(*launch_->kernel->device).armGridBarrier};
  aql::Packet packet = Lowering(arming).packet(block + launch_->kernel->blockBytes(true));
  packet.widen({.acquire = aql::Scope::System});  // It comes before the grid's own acquire.
  return packet;
}

// Narrow rows share a workgroup, and the grid is no larger than keeps every compute unit full, or
// than fills the link that it crosses.
blit::Sweep Lowering::planSweep(const device::Device& device, const Extent& extent) {
  constexpr size_t kBlocksPerComputeUnit = 8;
  constexpr size_t kBlocksToFillLink = 32;
  constexpr size_t kWorkgroup = blit::kMaxWorkgroupSize;
  const size_t vectors = divideRoundingUp(extent.width, blit::kVectorBytes);
  const size_t blockWidth = std::bit_ceil(std::min(vectors, kWorkgroup));
  const size_t blockHeight = std::min(extent.height, kWorkgroup >> std::countr_zero(blockWidth));

  size_t budget = crossesLink() ? kBlocksToFillLink : device.computeUnits * kBlocksPerComputeUnit;
  const auto blocksFor = [&budget](size_t items, size_t perBlock) {
    if (items <= perBlock) return 1U;
    const size_t blocks = std::min(divideRoundingUp(items, perBlock), budget);
    budget /= blocks;
    return static_cast<uint32_t>(blocks);
  };
  aql::Geometry& shape = blit_.geometry;
  shape.blocks = {blocksFor(vectors, blockWidth), blocksFor(extent.height, blockHeight),
                  blocksFor(extent.depth, 1)};
  shape.blockSize = {static_cast<uint16_t>(blockWidth), static_cast<uint16_t>(blockHeight), 1};
  return {extent.width,       extent.height,
          extent.depth,       {shape.blocks[0], shape.blocks[1], shape.blocks[2]},
          shape.blockSize[0], shape.blockSize[1]};
}

}  // namespace hipshot::work
