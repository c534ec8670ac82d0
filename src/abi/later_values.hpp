// The numbers that HIP has given meanings since 7.1. The library takes them whichever 7.x headers
// it is built with, so it cannot use the headers' names.

#pragma once

#include "base/hip.hpp"

namespace hipshot::abi::v7 {

inline constexpr auto kInvalidResourceType = static_cast<hipError_t>(914);
inline constexpr auto kInvalidResourceConfiguration = static_cast<hipError_t>(915);
inline constexpr auto kStreamDetached = static_cast<hipError_t>(916);
inline constexpr auto kInvalidClusterSize = static_cast<hipError_t>(1054);

// Of hipDeviceAttribute_t.
inline constexpr int kHostNumaId = 92;
inline constexpr int kDmaBufSupported = 93;
inline constexpr int kRdmaWithVirtualMemorySupported = 94;
inline constexpr int kFabricHandlesSupported = 95;
inline constexpr int kHostDmaBufSupported = 96;
inline constexpr int kRdmaSupported = 97;
inline constexpr int kRdmaFlushOptions = 98;
inline constexpr int kRdmaWriteOrdering = 99;
inline constexpr int kExpertScheduling = 10021;
inline constexpr int kMostPrefetchRegions = 10022;

// Of hipLaunchAttributeID.
inline constexpr int kIgnoredAttribute = 0;
inline constexpr int kClusterSize = 4;  // three unsigned numbers
inline constexpr int kClusterPolicy = 5;
inline constexpr int kDataPrefetch = 1024;

inline constexpr int kManagedAllocation = 2;         // of hipMemAllocationType
inline constexpr unsigned kDeviceFlagsAreValid = 1;  // for hipInitDevice

}  // namespace hipshot::abi::v7
