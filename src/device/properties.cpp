#include "device/properties.hpp"

#include <fmt/format.h>
#include <hsa/hsa_ext_image.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>
#include <vector>

#include "device/register_file.hpp"

namespace hipshot::device {
namespace {

using Hip = hipDeviceProp_tR0600;

constexpr size_t kLargestInt = INT_MAX;
constexpr size_t kLargestTexel = 16;

int numberOf(const Device& device, int attribute) {
  return static_cast<int>(agentInfo<uint32_t>(device.agent, attribute));
}

// From gfx10 on, a multiprocessor is a workgroup processor: a pair of compute units.
int unitsPerMultiprocessor(const Isa& isa) { return isa.major >= 10 ? 2 : 1; }

// Of a multiprocessor.
int simdsOf(const Device& device) {
  return numberOf(device, HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU) * unitsPerMultiprocessor(device.isa);
}

// Those of the matrix cores count too, where they share the register file.
int addressableVgprs(const Isa& isa) {
  if (isa.major == 12 && isa.minor == 5) return 1024;
  return isa.major < 10 ? static_cast<int>(vectorRegistersOf(isa).count) : 256;
}

void describeIdentity(const Device& device, Properties& properties) {
  Hip& hip = properties.hip;
  using Text = std::array<char, 64>;
  std::ranges::copy(agentInfo<Text>(device.agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME), hip.name);
  // The 16 digits that follow "GPU-".
  const auto uuid = agentInfo<Text>(device.agent, HSA_AMD_AGENT_INFO_UUID);
  std::copy_n(uuid.begin() + 4, sizeof hip.uuid.bytes, hip.uuid.bytes);
  device.isa.target.copy(hip.gcnArchName, sizeof hip.gcnArchName - 1);
  hip.major = device.isa.major;
  hip.minor = device.isa.minor;
  hip.asicRevision = numberOf(device, HSA_AMD_AGENT_INFO_ASIC_REVISION);

  const int place = numberOf(device, HSA_AMD_AGENT_INFO_BDFID);
  hip.pciDomainID = numberOf(device, HSA_AMD_AGENT_INFO_DOMAIN);
  hip.pciBusID = place >> 8 & 0xff;
  hip.pciDeviceID = hip.multiGpuBoardGroupID = place >> 3 & 0x1f;
  properties.pciAddress = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", hip.pciDomainID, hip.pciBusID,
                                      hip.pciDeviceID, place & 7);
}

void describeCompute(const Device& device, Properties& properties) {
  constexpr int kLargestWorkgroup = 1024;
  Hip& hip = properties.hip;
  const int units = unitsPerMultiprocessor(device.isa);
  hip.multiProcessorCount =
      numberOf(device, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT) / units;
  properties.physicalMultiprocessors = static_cast<int>(device.computeUnits) / units;
  hip.warpSize = numberOf(device, HSA_AGENT_INFO_WAVEFRONT_SIZE);
  hip.maxThreadsPerMultiProcessor =
      hip.warpSize * numberOf(device, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) * units;
  hip.maxThreadsPerBlock =
      std::min(numberOf(device, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE), kLargestWorkgroup);
  hip.maxBlocksPerMultiProcessor = hip.maxThreadsPerMultiProcessor / hip.maxThreadsPerBlock;
  std::ranges::transform(
      agentInfo<std::array<uint16_t, 3>>(device.agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM),
      hip.maxThreadsDim, [&](int most) { return std::min(most, hip.maxThreadsPerBlock); });
  std::ranges::copy(std::array{INT_MAX, 1 << 16, 1 << 16}, hip.maxGridSize);
  hip.regsPerBlock = hip.regsPerMultiprocessor = 256 * 64 * simdsOf(device);

  hip.sharedMemPerBlock = hip.sharedMemPerBlockOptin = hip.maxSharedMemoryPerMultiProcessor =
      device.maxGroupBytes;
  hip.sharedMemPerMultiprocessor = hip.sharedMemPerBlock * hip.multiProcessorCount;

  hip.clockRate = numberOf(device, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY) * 1000;
  hip.clockInstructionRate = 1'000'000;
  properties.wallClockKilohertz = static_cast<int>(
      agentInfo<uint64_t>(device.agent, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY) / 1000);

  hip.cooperativeLaunch = hip.cooperativeMultiDeviceLaunch =
      agentInfo<bool>(device.agent, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES) ? 1 : 0;
  hip.cooperativeMultiDeviceUnmatchedFunc = hip.cooperativeMultiDeviceUnmatchedGridDim =
      hip.cooperativeMultiDeviceUnmatchedBlockDim = hip.cooperativeMultiDeviceUnmatchedSharedMem =
          hip.cooperativeLaunch;
}

void describeMemory(const Device& device, Properties& properties) {
  Hip& hip = properties.hip;
  hip.totalGlobalMem = poolInfo<size_t>(device.pools.coarseGrained, HSA_AMD_MEMORY_POOL_INFO_SIZE);
  hip.totalConstMem = hip.memPitch = std::min(hip.totalGlobalMem, kLargestInt);
  hip.memoryClockRate = numberOf(device, HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY) * 1000;
  hip.memoryBusWidth = numberOf(device, HSA_AMD_AGENT_INFO_MEMORY_WIDTH);
  hip.l2CacheSize = hip.persistingL2CacheMaxSize =
      agentInfo<std::array<int, 4>>(device.agent, HSA_AGENT_INFO_CACHE_SIZE)[1];
  hip.isLargeBar = device.hasLargeBar;
  const auto flush = agentInfo<hsa_amd_hdp_flush_t>(device.agent, HSA_AMD_AGENT_INFO_HDP_FLUSH);
  hip.hdpMemFlushCntl = flush.HDP_MEM_FLUSH_CNTL;
  hip.hdpRegFlushCntl = flush.HDP_REG_FLUSH_CNTL;

  auto traits =
      agentInfo<std::array<uint8_t, 8>>(device.agent, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES);
  hip.pageableMemoryAccessUsesHostPageTables =
      agentInfo<hsa_profile_t>(device.agent, HSA_AGENT_INFO_PROFILE) == HSA_PROFILE_FULL;
  hip.integrated = hip.canUseHostPointerForRegisteredMem =
      hip.pageableMemoryAccessUsesHostPageTables != 0 ||
      hsa_flag_isset64(traits.data(), HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU);
  hip.hostNativeAtomicSupported = Link::between(device, device.hostPools.fineGrained).hasAtomics;
  hip.managedMemory = hip.concurrentManagedAccess = systemHas(HSA_AMD_SYSTEM_INFO_SVM_SUPPORTED);
  hip.pageableMemoryAccess = systemHas(HSA_AMD_SYSTEM_INFO_SVM_ACCESSIBLE_BY_DEFAULT);
  hip.unifiedAddressing = hip.directManagedMemAccessFromHost =
      agentInfo<bool>(device.agent, HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS);
  properties.hasVirtualMemory = systemHas(HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED);
  properties.vgprsPerThread = addressableVgprs(device.isa);
}

void describeImages(const Device& device, Properties& properties) {
  const auto extensions =
      agentInfo<std::array<uint8_t, 128>>(device.agent, HSA_AGENT_INFO_EXTENSIONS);
  if ((extensions[0] >> HSA_EXTENSION_IMAGES & 1) == 0) return;
  properties.hasImages = numberOf(device, HSA_EXT_AGENT_INFO_MAX_IMAGE_RORW_HANDLES) != 0;

  // ROCr writes these as 32-bit numbers, although it documents them as size_t.
  const auto sizes = [&](int attribute) {
    const auto given = agentInfo<std::array<uint32_t, 6>>(device.agent, attribute);
    const auto at = [&](int axis) { return std::min<size_t>(given[axis], kLargestInt); };
    return std::array{at(0), at(1), at(2)};
  };
  const auto setBoth = []<size_t kAxes>(int(&texture)[kAxes], int(&surface)[kAxes], auto most) {
    std::copy_n(most.begin(), kAxes, texture);
    std::copy_n(most.begin(), kAxes, surface);
  };
  Hip& hip = properties.hip;
  hip.maxTexture1D = hip.maxSurface1D =
      static_cast<int>(sizes(HSA_EXT_AGENT_INFO_IMAGE_1D_MAX_ELEMENTS)[0]);
  hip.maxTexture1DLinear = hip.maxTexture1DMipmap = static_cast<int>(
      std::min(sizes(HSA_EXT_AGENT_INFO_IMAGE_1DB_MAX_ELEMENTS)[0] * kLargestTexel, kLargestInt));
  setBoth(hip.maxTexture2D, hip.maxSurface2D, sizes(HSA_EXT_AGENT_INFO_IMAGE_2D_MAX_ELEMENTS));
  setBoth(hip.maxTexture3D, hip.maxSurface3D, sizes(HSA_EXT_AGENT_INFO_IMAGE_3D_MAX_ELEMENTS));
  auto rows = sizes(HSA_EXT_AGENT_INFO_IMAGE_1DA_MAX_ELEMENTS);
  auto planes = sizes(HSA_EXT_AGENT_INFO_IMAGE_2DA_MAX_ELEMENTS);
  rows[1] = planes[2] = sizes(HSA_EXT_AGENT_INFO_IMAGE_ARRAY_MAX_LAYERS)[0];
  setBoth(hip.maxTexture1DLayered, hip.maxSurface1DLayered, rows);
  setBoth(hip.maxTexture2DLayered, hip.maxSurface2DLayered, planes);
  hip.textureAlignment = hip.surfaceAlignment = hip.texturePitchAlignment = 256;
}

// ROCm 7 corrected some figures, and added one.
[[maybe_unused]] void describeAsRocm7Does(const Device& device, Hip& hip) {
  hip.regsPerBlock = hip.regsPerMultiprocessor =
      static_cast<int>(vectorRegistersOf(device.isa).count) * hip.warpSize * simdsOf(device);
  hip.maxBlocksPerMultiProcessor = hip.maxThreadsPerMultiProcessor / hip.warpSize;
  hip.sharedMemPerMultiprocessor = hip.sharedMemPerBlock;
  const auto [width, height] = hip.maxTexture2D;
  const auto pitch = static_cast<int>(std::min(width * kLargestTexel, kLargestInt));
  std::ranges::copy(std::array{width, height, pitch}, hip.maxTexture2DLinear);
}

void describeWhatEveryGpuHas(Hip& hip) {
  hip.arch = {.hasGlobalInt32Atomics = 1,
              .hasGlobalFloatAtomicExch = 1,
              .hasSharedInt32Atomics = 1,
              .hasSharedFloatAtomicExch = 1,
              .hasFloatAtomicAdd = 1,
              .hasGlobalInt64Atomics = 1,
              .hasSharedInt64Atomics = 1,
              .hasDoubles = 1,
              .hasWarpVote = 1,
              .hasWarpBallot = 1,
              .hasWarpShuffle = 1,
              .hasThreadFenceSystem = 1,
              .has3dGrid = 1};
  hip.concurrentKernels = hip.deviceOverlap = hip.streamPrioritiesSupported = 1;
  hip.asyncEngineCount = 8;
  hip.canMapHostMemory = hip.hostRegisterSupported = 1;
  hip.globalL1CacheSupported = hip.localL1CacheSupported = 1;
  hip.ipcEventSupported = hip.memoryPoolsSupported = 1;
  hip.memoryPoolSupportedHandleTypes = hipMemHandleTypePosixFileDescriptor;
}

}  // namespace

Properties::Properties(const Device& device) {
  std::memset(&hip, 0, sizeof hip);  // Programs compare these byte by byte, padding and all.
  describeIdentity(device, *this);
  describeCompute(device, *this);
  describeMemory(device, *this);
  describeImages(device, *this);
  describeWhatEveryGpuHas(hip);
  if constexpr (HIP_VERSION_MAJOR >= 7) describeAsRocm7Does(device, hip);
}

Link Link::between(const Device& device, hsa_amd_memory_pool_t pool) {
  const auto ask = [&](hsa_amd_agent_memory_pool_info_t attribute, void* answer) {
    check(hsa_amd_agent_memory_pool_get_info(device.agent, pool, attribute, answer),
          "query a link");
  };
  uint32_t count = 0;
  ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, &count);
  if (count == 0) return {};
  std::vector<hsa_amd_memory_pool_link_info_t> legs(count);
  ask(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, legs.data());

  // ROCr lists a route as one leg, so hops are told from the driver's weight for each kind.
  const hsa_amd_memory_pool_link_info_t& first = legs.front();
  const uint32_t distancePerHop = first.link_type == HSA_AMD_LINK_INFO_TYPE_XGMI ? 13 : 20;
  uint32_t distance = 0;
  for (const hsa_amd_memory_pool_link_info_t& leg : legs) distance += leg.numa_distance;
  return {.type = first.link_type,
          .hops = distance / distancePerHop,
          .hasAtomics = first.atomic_support_32bit || first.atomic_support_64bit};
}

}  // namespace hipshot::device
