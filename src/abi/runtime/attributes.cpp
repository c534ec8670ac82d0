// One figure at a time, about a GPU or about the link between two.

#include <algorithm>
#include <climits>
#include <cstring>

#include "abi/call.hpp"
#include "abi/runtime/added_in_7.hpp"
#include "device/properties.hpp"
#include "memory/peers.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

size_t valueOf(hipDeviceAttribute_t attribute, device::Device& device) {
  const device::Properties& properties = device::propertiesOf(device);
  const hipDeviceProp_t& hip = properties.hip;
  switch (attribute) {
    case hipDeviceAttributeAccessPolicyMaxWindowSize: return hip.accessPolicyMaxWindowSize;
    case hipDeviceAttributeAsicRevision: return hip.asicRevision;
    case hipDeviceAttributeAsyncEngineCount: return hip.asyncEngineCount;
    case hipDeviceAttributeCanMapHostMemory: return hip.canMapHostMemory;
    case hipDeviceAttributeCanUseHostPointerForRegisteredMem:
      return hip.canUseHostPointerForRegisteredMem;
    case hipDeviceAttributeClockRate: return hip.clockRate;
    case hipDeviceAttributeComputeCapabilityMajor: return hip.major;
    case hipDeviceAttributeComputeCapabilityMinor: return hip.minor;
    case hipDeviceAttributeComputeMode: return hip.computeMode;
    case hipDeviceAttributeComputePreemptionSupported: return hip.computePreemptionSupported;
    case hipDeviceAttributeConcurrentKernels: return hip.concurrentKernels;
    case hipDeviceAttributeConcurrentManagedAccess: return hip.concurrentManagedAccess;
    case hipDeviceAttributeCooperativeLaunch: return hip.cooperativeLaunch;
    case hipDeviceAttributeCooperativeMultiDeviceLaunch: return hip.cooperativeMultiDeviceLaunch;
    case hipDeviceAttributeCooperativeMultiDeviceUnmatchedBlockDim:
      return hip.cooperativeMultiDeviceUnmatchedBlockDim;
    case hipDeviceAttributeCooperativeMultiDeviceUnmatchedFunc:
      return hip.cooperativeMultiDeviceUnmatchedFunc;
    case hipDeviceAttributeCooperativeMultiDeviceUnmatchedGridDim:
      return hip.cooperativeMultiDeviceUnmatchedGridDim;
    case hipDeviceAttributeCooperativeMultiDeviceUnmatchedSharedMem:
      return hip.cooperativeMultiDeviceUnmatchedSharedMem;
    case hipDeviceAttributeDeviceOverlap: return hip.deviceOverlap;
    case hipDeviceAttributeDirectManagedMemAccessFromHost:
      return hip.directManagedMemAccessFromHost;
    case hipDeviceAttributeEccEnabled: return hip.ECCEnabled;
    case hipDeviceAttributeGlobalL1CacheSupported: return hip.globalL1CacheSupported;
    case hipDeviceAttributeHostNativeAtomicSupported: return hip.hostNativeAtomicSupported;
    case hipDeviceAttributeHostRegisterSupported: return hip.hostRegisterSupported;
    case hipDeviceAttributeIntegrated: return hip.integrated;
    case hipDeviceAttributeIsLargeBar: return hip.isLargeBar;
    case hipDeviceAttributeIsMultiGpuBoard: return hip.isMultiGpuBoard;
    case hipDeviceAttributeKernelExecTimeout: return hip.kernelExecTimeoutEnabled;
    case hipDeviceAttributeL2CacheSize: return hip.l2CacheSize;
    case hipDeviceAttributeLocalL1CacheSupported: return hip.localL1CacheSupported;
    case hipDeviceAttributeLuidDeviceNodeMask: return hip.luidDeviceNodeMask;
    case hipDeviceAttributeManagedMemory: return hip.managedMemory;
    case hipDeviceAttributeMaxBlockDimX: return hip.maxThreadsDim[0];
    case hipDeviceAttributeMaxBlockDimY: return hip.maxThreadsDim[1];
    case hipDeviceAttributeMaxBlockDimZ: return hip.maxThreadsDim[2];
    case hipDeviceAttributeMaxBlocksPerMultiProcessor: return hip.maxBlocksPerMultiProcessor;
    case hipDeviceAttributeMaxGridDimX: return hip.maxGridSize[0];
    case hipDeviceAttributeMaxGridDimY: return hip.maxGridSize[1];
    case hipDeviceAttributeMaxGridDimZ: return hip.maxGridSize[2];
    case hipDeviceAttributeMaxPitch: return hip.memPitch;
    case hipDeviceAttributeMaxRegistersPerBlock: return hip.regsPerBlock;
    case hipDeviceAttributeMaxRegistersPerMultiprocessor: return hip.regsPerMultiprocessor;
    case hipDeviceAttributeMaxSharedMemoryPerBlock: return hip.sharedMemPerBlock;
    case hipDeviceAttributeMaxSharedMemoryPerMultiprocessor:
      return hip.maxSharedMemoryPerMultiProcessor;
    case hipDeviceAttributeMaxSurface1D: return hip.maxSurface1D;
    case hipDeviceAttributeMaxTexture1DLinear: return hip.maxTexture1DLinear;
    case hipDeviceAttributeMaxTexture1DMipmap: return hip.maxTexture1DMipmap;
    case hipDeviceAttributeMaxTexture1DWidth: return hip.maxTexture1D;
    case hipDeviceAttributeMaxTexture2DHeight: return hip.maxTexture2D[1];
    case hipDeviceAttributeMaxTexture2DWidth: return hip.maxTexture2D[0];
    case hipDeviceAttributeMaxTexture3DDepth: return hip.maxTexture3D[2];
    case hipDeviceAttributeMaxTexture3DHeight: return hip.maxTexture3D[1];
    case hipDeviceAttributeMaxTexture3DWidth: return hip.maxTexture3D[0];
    case hipDeviceAttributeMaxTextureCubemap: return hip.maxTextureCubemap;
    case hipDeviceAttributeMaxThreadsPerBlock: return hip.maxThreadsPerBlock;
    case hipDeviceAttributeMaxThreadsPerMultiProcessor: return hip.maxThreadsPerMultiProcessor;
    case hipDeviceAttributeMemoryBusWidth: return hip.memoryBusWidth;
    case hipDeviceAttributeMemoryClockRate: return hip.memoryClockRate;
    case hipDeviceAttributeMemoryPoolSupportedHandleTypes:
      return hip.memoryPoolSupportedHandleTypes;
    case hipDeviceAttributeMemoryPoolsSupported: return hip.memoryPoolsSupported;
    case hipDeviceAttributeMultiGpuBoardGroupID: return hip.multiGpuBoardGroupID;
    case hipDeviceAttributeMultiprocessorCount: return hip.multiProcessorCount;
    case hipDeviceAttributePageableMemoryAccess: return hip.pageableMemoryAccess;
    case hipDeviceAttributePageableMemoryAccessUsesHostPageTables:
      return hip.pageableMemoryAccessUsesHostPageTables;
    case hipDeviceAttributePciBusId: return hip.pciBusID;
    case hipDeviceAttributePciDeviceId: return hip.pciDeviceID;
    case hipDeviceAttributePciDomainID: return hip.pciDomainID;
    case hipDeviceAttributePersistingL2CacheMaxSize: return hip.persistingL2CacheMaxSize;
    case hipDeviceAttributeReservedSharedMemPerBlock: return hip.reservedSharedMemPerBlock;
    case hipDeviceAttributeSharedMemPerBlockOptin: return hip.sharedMemPerBlockOptin;
    case hipDeviceAttributeSharedMemPerMultiprocessor: return hip.sharedMemPerMultiprocessor;
    case hipDeviceAttributeStreamPrioritiesSupported: return hip.streamPrioritiesSupported;
    case hipDeviceAttributeSurfaceAlignment: return hip.surfaceAlignment;
    case hipDeviceAttributeTextureAlignment: return hip.textureAlignment;
    case hipDeviceAttributeTexturePitchAlignment: return hip.texturePitchAlignment;
    case hipDeviceAttributeTotalConstantMemory: return hip.totalConstMem;
    case hipDeviceAttributeTotalGlobalMem: return hip.totalGlobalMem;
    case hipDeviceAttributeWarpSize: return hip.warpSize;

    case hipDeviceAttributeCanUseStreamWaitValue:
    case hipDeviceAttributeUnifiedAddressing: return 1;
    case hipDeviceAttributeFineGrainSupport: return device.pools.fineGrained.handle != 0;
    case hipDeviceAttributeImageSupport: return properties.hasImages;
    case hipDeviceAttributePhysicalMultiProcessorCount: return properties.physicalMultiprocessors;
    case hipDeviceAttributeVirtualMemoryManagementSupported: return properties.hasVirtualMemory;
    case hipDeviceAttributeWallClockRate: return properties.wallClockKilohertz;
    default:
      if constexpr (release::kIs7) {
        if (const auto value = v7::valueOf(attribute, device)) return *value;
      }
      fail(hipErrorInvalidValue, "AMD's GPUs have no such attribute");
  }
}

device::Link linkBetween(const device::Device& device, const device::Device& peer) {
  return device::Link::between(device, peer.pools.coarseGrained);
}

int valueOf(hipDeviceP2PAttr attribute, const device::Device& device, const device::Device& peer) {
  switch (attribute) {
    case hipDevP2PAttrPerformanceRank: return linkBetween(device, peer).type;
    case hipDevP2PAttrAccessSupported: return memory::canVisit(device, peer);
    case hipDevP2PAttrNativeAtomicSupported: return linkBetween(device, peer).hasAtomics;
    case hipDevP2PAttrHipArrayAccessSupported:
      return memory::canVisit(device, peer) && device.isa.target == peer.isa.target;
  }
  fail(hipErrorInvalidValue, "unknown peer attribute");
}

}  // namespace

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  return call([&] {
    int& answer = deref(value);
    device::Device& device = device::at(ordinal);
    const hipDeviceProp_t& hip = device::propertiesOf(device).hip;
    // For these two, the caller gives room for a pointer.
    if (attribute == hipDeviceAttributeHdpMemFlushCntl) {
      *reinterpret_cast<unsigned**>(value) = hip.hdpMemFlushCntl;
    } else if (attribute == hipDeviceAttributeHdpRegFlushCntl) {
      *reinterpret_cast<unsigned**>(value) = hip.hdpRegFlushCntl;
    } else {
      answer = static_cast<int>(std::min<size_t>(valueOf(attribute, device), INT_MAX));
    }
  });
}

hipError_t hipDeviceCanAccessPeer(int* can, int ordinal, int peer) {
  return call([&] {
    int& answer = deref(can);
    answer = memory::canVisit(device::at(ordinal), device::at(peer));
  });
}

hipError_t hipDeviceGetP2PAttribute(int* value, hipDeviceP2PAttr attribute, int ordinal, int peer) {
  return call([&] {
    int& answer = deref(value);
    require(ordinal != peer, hipErrorInvalidDevice, "a GPU is not its own peer");
    answer = valueOf(attribute, device::at(ordinal), device::at(peer));
  });
}

hipError_t hipExtGetLinkTypeAndHopCount(int ordinal, int peer, uint32_t* type, uint32_t* hops) {
  return call([&] {
    require(type != nullptr && hops != nullptr, "a required pointer is null");
    require(ordinal >= 0 && peer >= 0 && ordinal != peer, "a link needs two GPUs");
    const device::Link link = linkBetween(device::at(ordinal), device::at(peer));
    *type = link.type;
    *hops = link.hops;
  });
}
