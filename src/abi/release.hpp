// How the ABIs of ROCm 6 and ROCm 7 differ. The library has that of the HIP headers that it is
// built with. ROCm 7's own entry points are in v7/, and exports.def says which exports each ABI
// has.

#pragma once

#include "base/hip.hpp"

namespace hipshot::abi::release {

inline constexpr bool kIs7 = HIP_VERSION_MAJOR >= 7;

// The newest release that the library serves in full, whichever minor version its headers are.
inline constexpr int kVersion = kIs7 ? 7'02'53211 : 6'04'43484;

// Whether a call's result becomes what hipGetLastError returns.
constexpr bool replacesLastError(hipError_t result) {
  return !kIs7 || (result != hipSuccess && result != hipErrorNotReady);
}

// For hipFreeAsync and hipPointerGetAttributes.
inline constexpr bool kTakesNullPointers = kIs7;

// Whether captures also forbid managed allocation and advice, hipMemcpyWithStream, changes to the
// set of pools, and the setters of a device's cache and shared memory.
inline constexpr bool kCapturesForbidMore = kIs7;

inline constexpr hipError_t kLargeModuleBlock =
    kIs7 ? hipErrorInvalidConfiguration : hipErrorInvalidValue;

// Parameter types that changed. With the wrong one, a definition would be a mere overload.
#if HIP_VERSION_MAJOR >= 7
using DriverMemsetParams = hipMemsetParams;
using HostSource = const void*;
#else
using DriverMemsetParams = HIP_MEMSET_NODE_PARAMS;
using HostSource = void*;
#endif

}  // namespace hipshot::abi::release
