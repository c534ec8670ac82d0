#include "abi/code/kernel_launch.hpp"

#include <cstring>

#include "abi/code/kernel_of.hpp"
#include "abi/release.hpp"
#include "code/code_object.hpp"
#include "code/occupancy.hpp"
#include "device/properties.hpp"
#include "device/quirks.hpp"

namespace hipshot::abi {
namespace {

// The codes that depend on the entry point.
struct Refusals {
  hipError_t nullFunction;
  hipError_t unknownFunction;
  hipError_t emptyShape;
  hipError_t largeBlock;
  hipError_t largeGrid;
  hipError_t muchGroupMemory;
};

// ROCm 7 gives most bad shapes the code that it gives a module's large block.
constexpr hipError_t kBadShape = release::kLargeModuleBlock;

// In the order of LaunchApi.
constexpr Refusals kRefusals[] = {
    {hipErrorInvalidDeviceFunction, hipErrorInvalidDeviceFunction, kBadShape,
     hipErrorInvalidConfiguration, hipErrorInvalidConfiguration, hipErrorInvalidValue},
    {hipErrorInvalidDeviceFunction, hipErrorInvalidDeviceFunction, hipErrorInvalidConfiguration,
     hipErrorInvalidConfiguration, hipErrorInvalidConfiguration, hipErrorCooperativeLaunchTooLarge},
    {hipErrorInvalidHandle, hipErrorInvalidHandle, hipErrorInvalidValue, kBadShape,
     hipErrorInvalidValue, hipErrorInvalidValue},
    {hipErrorInvalidValue, hipErrorInvalidDeviceFunction, kBadShape, kBadShape,
     hipErrorInvalidConfiguration, hipErrorInvalidValue},
};

constexpr uint32_t kLargestBlock = 1024;
constexpr uint32_t kAdvertisedRows = 65536;  // workgroups along y or z, in hipDeviceProp_t

void shapeGrid(aql::Geometry& shape, const code::Kernel& kernel, const LaunchRequest& request,
               LaunchApi api) {
  const Refusals& refuse = kRefusals[static_cast<size_t>(api)];
  const std::array grid = {request.grid.x, request.grid.y, request.grid.z};
  const std::array block = {request.block.x, request.block.y, request.block.z};
  require(std::min({grid[0], grid[1], grid[2], block[0], block[1], block[2]}) != 0,
          request.gridCountsWorkItems ? kBadShape : refuse.emptyShape,
          "the grid or the block is empty");
  const uint32_t blockSize = block[0] * block[1] * block[2];
  require(std::max({block[0], block[1], block[2], blockSize}) <= kLargestBlock, refuse.largeBlock,
          "a block has more than 1024 threads");
  require(blockSize <= kernel.maxWorkgroupSize, hipErrorLaunchFailure,
          "the block exceeds the kernel's launch bounds");

  for (size_t axis = 0; axis < 3; ++axis) {
    if (request.gridCountsWorkItems) {
      shape.blockSize[axis] = std::min(block[axis], grid[axis]);
      shape.blocks[axis] = grid[axis] / shape.blockSize[axis];
      shape.remainder[axis] = grid[axis] % shape.blockSize[axis];
      require(shape.remainder[axis] == 0 || !kernel.needsWholeWorkgroups,
              "the kernel was compiled for whole blocks; see -fno-offload-uniform-block");
    } else {
      shape.blockSize[axis] = block[axis];
      shape.blocks[axis] = grid[axis];
      require(uint64_t{grid[axis]} * block[axis] <= UINT32_MAX, refuse.largeGrid,
              "an axis of the grid has 2^32 threads or more");
    }
  }

  // From gfx12 on, a wave has 16 bits for its workgroup's y and z. Earlier GPUs take more, and so
  // do all entry points but hipModuleLaunchKernel.
  const bool countsModuleBlocks = api == LaunchApi::Module && !request.gridCountsWorkItems;
  if (countsModuleBlocks || kernel.device->isa.major >= 12) {
    const auto fits = [&](size_t axis, uint64_t blocks) {
      return shape.workItems(axis) <= blocks * shape.blockSize[axis];
    };
    require(fits(0, INT32_MAX) && fits(1, kAdvertisedRows) && fits(2, kAdvertisedRows),
            refuse.largeGrid, "the grid exceeds the device's maxGridSize");
  }
}

// The buffer that an `extra` list names.
std::span<const std::byte> bufferIn(void** extra) {
  const void* buffer = nullptr;
  const size_t* size = nullptr;
  for (; extra[0] != HIP_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER) {
      buffer = extra[1];
    } else {
      require(extra[0] == HIP_LAUNCH_PARAM_BUFFER_SIZE, "`extra` has an unknown entry, or no end");
      size = static_cast<const size_t*>(extra[1]);
    }
  }
  require(size != nullptr && (buffer != nullptr || *size == 0),
          "`extra` lacks the buffer or its size");
  return {static_cast<const std::byte*>(buffer), *size};
}

void packFromBuffer(std::byte* packed, const code::Kernel& kernel,
                    std::span<const std::byte> buffer) {
  for (const auto [offset, size] : kernel.parameters) {
    if (offset >= buffer.size()) continue;
    std::memcpy(packed + offset, &buffer[offset], std::min<size_t>(size, buffer.size() - offset));
  }
}

void packFromPointers(std::byte* packed, const code::Kernel& kernel, void** pointers) {
  require(pointers != nullptr || kernel.parameters.empty(), "the kernel's arguments are missing");
  for (const auto [offset, size] : kernel.parameters) {
    const void* value = *pointers++;
    require(value != nullptr, "a pointer to one of the kernel's arguments is null");
    // A copy of a constant size is a single move.
    if (size == 8) {
      std::memcpy(packed + offset, value, 8);
    } else if (size == 4) {
      std::memcpy(packed + offset, value, 4);
    } else {
      std::memcpy(packed + offset, value, size);
    }
  }
}

}  // namespace

PackedLaunch::PackedLaunch(LaunchApi api, device::Device& device, const LaunchRequest& request)
    : operation_(std::in_place_type<work::KernelLaunch>) {
  const Refusals& refuse = kRefusals[static_cast<size_t>(api)];
  require(request.function != nullptr, refuse.nullFunction, "the function is null");
  const code::Kernel& kernel = kernelOf(request.function, device, refuse.unknownFunction);
  // A graph node runs wherever its kernel is.
  require(kernel.device == &device || api == LaunchApi::Graph, hipErrorInvalidDevice,
          "the function is loaded on another GPU than the stream's");
  require(kernel.refusal == nullptr, hipErrorNotSupported, kernel.refusal);

  auto& launch = *std::get_if<work::KernelLaunch>(&operation_);
  launch.kernel = &kernel;
  launch.function = request.function;
  launch.cooperative = request.cooperative;
  shapeGrid(launch.geometry, kernel, request, api);
  const size_t groupLimit = kernel.device->maxGroupBytes;
  require(request.dynamicGroupBytes <= groupLimit &&
              request.dynamicGroupBytes + kernel.groupBytes <= groupLimit,
          refuse.muchGroupMemory, "a block needs more shared memory than the GPU has");
  launch.dynamicGroupBytes = request.dynamicGroupBytes;
  if (request.cooperative) requireCooperativeFit(launch);

  std::byte* packed = inlineArguments_.data();
  if (kernel.explicitBytes > kInlineBytes) {
    heapArguments_ = std::make_unique_for_overwrite<std::byte[]>(kernel.explicitBytes);
    packed = heapArguments_.get();
  }
  std::memset(packed, 0, kernel.explicitBytes);
  if (request.extra == nullptr) {
    packFromPointers(packed, kernel, request.parameters);
  } else {
    require(request.parameters == nullptr, "both kernelParams and `extra` are given");
    packFromBuffer(packed, kernel, bufferIn(request.extra));
  }
  launch.arguments = {packed, kernel.explicitBytes};
}

void requireCooperativeFit(const work::KernelLaunch& launch) {
  const code::Kernel& kernel = *launch.kernel;
  const aql::Geometry& shape = launch.geometry;
  const uint64_t room =
      code::Occupancy(kernel, launch.dynamicGroupBytes)
          .blocksPerGpu(uint32_t{shape.blockSize[0]} * shape.blockSize[1] * shape.blockSize[2]);
  const uint64_t plane = uint64_t{shape.blocks[0]} * shape.blocks[1];
  require(plane <= room && plane * shape.blocks[2] <= room, hipErrorCooperativeLaunchTooLarge,
          "the GPU cannot hold the whole cooperative grid at once");
  require(shape.remainder == aql::Geometry().remainder, "a cooperative grid has a partial block");
  const bool needsQueue =
      device::gridBarrierNeedsWaveSyncUnit(kernel.device->isa) || kernel.printsToBuffer;
  require(!needsQueue || device::propertiesOf(*kernel.device).hip.cooperativeLaunch != 0,
          hipErrorNotSupported, "the GPU or its driver has no queue for cooperative grids");
}

}  // namespace hipshot::abi
