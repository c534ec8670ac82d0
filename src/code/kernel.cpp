#include "code/kernel.hpp"

#include <hsa/amd_hsa_queue.h>

#include <bit>

#include "base/utility.hpp"
#include "code/bytes.hpp"
#include "code/device_heap.hpp"
#include "code/hostcall.hpp"
#include "code/metadata.hpp"
#include "device/quirks.hpp"

namespace hipshot::code {
namespace {

// What the device library keeps for a cooperative grid.
struct GridSyncBlock {
  MultiGrid acrossGpus;
  uint64_t barrier = 0;  // ready for the next use after each
  uint32_t workgroups = 0;
  uint32_t padding = 0;
};

struct HiddenKind {
  std::string_view name;
  uint32_t bytes;
};

// In the order of Kernel::Hidden.
constexpr HiddenKind kHiddenKinds[] = {
    {"hidden_block_count_x", 4}, {"hidden_block_count_y", 4},    {"hidden_block_count_z", 4},
    {"hidden_group_size_x", 2},  {"hidden_group_size_y", 2},     {"hidden_group_size_z", 2},
    {"hidden_remainder_x", 2},   {"hidden_remainder_y", 2},      {"hidden_remainder_z", 2},
    {"hidden_grid_dims", 2},     {"hidden_dynamic_lds_size", 4}, {"hidden_hostcall_buffer", 8},
    {"hidden_printf_buffer", 8}, {"hidden_heap_v1", 8},          {"hidden_multigrid_sync_arg", 8},
    {"hidden_private_base", 4},  {"hidden_shared_base", 4},      {"hidden_queue_ptr", 8},
};

constexpr uint32_t kLeastAlignment = 16;
constexpr uint32_t kMostAlignment = 4096;
constexpr uint32_t kLargestWorkgroup = 1024;

void expectLayout(bool condition) {
  require(condition, hipErrorInvalidImage, "a kernel's arguments have an impossible layout");
}

// Whether the kernel descriptor asks for the address of the dispatch packet.
bool takesDispatchPointer(Bytes descriptor) {
  constexpr size_t kPropertiesOffset = 56;
  constexpr uint16_t kDispatchPointer = 1 << 1;
  return (FieldReader(descriptor, kPropertiesOffset).read<uint16_t>() & kDispatchPointer) != 0;
}

}  // namespace

Kernel::Kernel(const KernelOwner& owner, const MessagePackMap& metadata)
    : device(&owner.device()),
      groupBytes(metadata.number(".group_segment_fixed_size")),
      privateBytes(metadata.number(".private_segment_fixed_size")),
      maxWorkgroupSize(std::min(metadata.number(".max_flat_workgroup_size"), kLargestWorkgroup)),
      usesDynamicStack(metadata.numberOr(".uses_dynamic_stack", 0) != 0),
      needsWholeWorkgroups(metadata.numberOr(".uniform_work_group_size", 0) != 0),
      owner(owner),
      name(metadata.text(".name")),
      waveSize(metadata.number(".wavefront_size") == 32 ? 32 : 64),
      vectorRegisters(metadata.number(".vgpr_count")),
      scalarRegisters(metadata.number(".sgpr_count")),
      spansTwoComputeUnits(
          metadata.numberOr(".workgroup_processor_mode", device->isa.major >= 10 ? 1 : 0) != 0),
      preferredDynamicGroupBytes(static_cast<int>(device->maxGroupBytes - groupBytes)) {
  const KernelOwner::Descriptor found = owner.descriptorOf(std::string(metadata.text(".symbol")));
  descriptor = found.address;
  readsDispatchPacket = takesDispatchPointer(found.hostCopy);

  const uint32_t segmentBytes = metadata.number(".kernarg_segment_size");
  const uint32_t alignment = std::max(metadata.number(".kernarg_segment_align"), kLeastAlignment);
  expectLayout(segmentBytes <= kMostArgumentBytes && std::has_single_bit(alignment) &&
               alignment <= kMostAlignment);
  blockBytes_ = roundUp(std::max(segmentBytes, 1U), alignment);
  cooperativeBlockBytes_ = roundUp(blockBytes_ + sizeof(GridSyncBlock), alignment);

  hiddenOffsets_.fill(kAbsent);
  if (std::optional<MessagePackReader> arguments = metadata.find(".args")) {
    for (uint32_t left = arguments->openList(); left > 0; --left) {
      addArgument(MessagePackMap(*arguments), segmentBytes);
    }
  }
  needsQueue = names(PrivateBase) || names(SharedBase) || names(QueuePointer);
  printsToBuffer = names(PrintfBuffer);
  if (names(HostcallBuffer)) hostcallBuffer_ = hostcallBufferOf(*device, owner.hostcallLayout());
  if (names(Heap)) heap_ = device::stateOf<DeviceHeap>(*device).books();
  if (privateBytes > device::maxPrivateBytes(device->isa)) {
    refusal = "the kernel needs more scratch memory per work-item than the GPU has";
  }
}

void Kernel::addArgument(const MessagePackMap& argument, uint32_t segmentBytes) {
  static_assert(std::size(kHiddenKinds) == HiddenCount);
  const Parameter place = {argument.number(".offset"), argument.number(".size")};
  expectLayout(uint64_t{place.offset} + place.size <= segmentBytes);
  const std::string_view kind = argument.text(".value_kind");
  if (!kind.starts_with("hidden_")) {
    parameters.push_back(place);
    explicitBytes = std::max(explicitBytes, place.offset + place.size);
  } else if (const auto* known = std::ranges::find(kHiddenKinds, kind, &HiddenKind::name);
             known != std::end(kHiddenKinds)) {
    expectLayout(place.size >= known->bytes);
    hiddenOffsets_[known - kHiddenKinds] = place.offset;
    hasHidden_ = true;
  }
}

void Kernel::writeArguments(std::byte* block, std::span<const std::byte> arguments,
                            const LaunchFacts& launch) const {
  std::ranges::copy(arguments, block);
  std::memset(block + arguments.size(), 0, blockBytes(launch.cooperative) - arguments.size());
  if (hasHidden_) writeHidden(block, launch);
}

void Kernel::writeHidden(std::byte* block, const LaunchFacts& launch) const {
  const auto put = [this, block](size_t argument, auto value) {
    const uint32_t offset = hiddenOffsets_[argument];
    if (offset != kAbsent) std::memcpy(block + offset, &value, sizeof value);
  };
  const auto addressOf = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
  const aql::Geometry& shape = launch.geometry;
  for (size_t axis = 0; axis < 3; ++axis) {
    put(BlockCountX + axis, shape.blocks[axis]);
    put(GroupSizeX + axis, shape.blockSize[axis]);
    put(RemainderX + axis, shape.remainder[axis]);
  }
  put(GridDims, uint16_t{3});  // as in every packet
  put(DynamicLdsSize, launch.dynamicGroupBytes);
  put(HostcallBuffer, addressOf(hostcallBuffer_));
  put(PrintfBuffer, addressOf(launch.extras.printfBuffer));
  put(Heap, addressOf(heap_));
  if (launch.cooperative) {
    const GridSyncBlock sync = {.acrossGpus = launch.extras.multiGrid,
                                .workgroups = shape.blocks[0] * shape.blocks[1] * shape.blocks[2]};
    std::memcpy(block + blockBytes_, &sync, sizeof sync);
    put(GridSync, addressOf(block + blockBytes_));
  }
  if (needsQueue) {
    const auto* queue = reinterpret_cast<const amd_queue_t*>(launch.queue);
    put(QueuePointer, addressOf(queue));
    put(PrivateBase, queue->private_segment_aperture_base_hi);
    put(SharedBase, queue->group_segment_aperture_base_hi);
  }
}

}  // namespace hipshot::code
