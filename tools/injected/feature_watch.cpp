#include "feature_watch.hpp"

#include <dlfcn.h>
#include <hip/hip_runtime_api.h>

#include <cstdio>

namespace {

namespace conform = hipshot::tools::conform;

void reportDenied(std::string_view feature) {
  std::fprintf(stderr, "%.*s%.*s\n", static_cast<int>(conform::kFeatureDenied.size()),
               conform::kFeatureDenied.data(), static_cast<int>(feature.size()), feature.data());
}

// Empty for an attribute whose zero is an ordinary number.
std::string_view featureOf(hipDeviceAttribute_t attribute) {
  switch (attribute) {
    case hipDeviceAttributeImageSupport: return conform::kImageSupport;
    case hipDeviceAttributeManagedMemory: return "managed memory";
    case hipDeviceAttributeConcurrentManagedAccess: return "concurrent managed access";
    case hipDeviceAttributePageableMemoryAccess: return "pageable memory access";
    case hipDeviceAttributeCanMapHostMemory: return "mapped host memory";
    case hipDeviceAttributeMemoryPoolsSupported: return "memory pools";
    case hipDeviceAttributeVirtualMemoryManagementSupported: return "virtual memory management";
    case hipDeviceAttributeCooperativeLaunch: return "cooperative launch";
    case hipDeviceAttributeCooperativeMultiDeviceLaunch: return "multi-device cooperative launch";
    case hipDeviceAttributeCanUseStreamWaitValue: return "stream waits on values";
    case hipDeviceAttributeHostNativeAtomicSupported: return "host atomics";
    case hipDeviceAttributeFineGrainSupport: return "fine-grained memory";
    default: return {};
  }
}

template <class Function>
Function* inRuntime(Function* /*wrapper*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

hipError_t hipDeviceGetAttribute(int* pi, hipDeviceAttribute_t attr, int deviceId) {
  const hipError_t error = inRuntime(hipDeviceGetAttribute, __func__)(pi, attr, deviceId);
  if (error == hipSuccess && *pi == 0 && !featureOf(attr).empty()) reportDenied(featureOf(attr));
  return error;
}

hipError_t hipGetDeviceCount(int* count) {
  const hipError_t error = inRuntime(hipGetDeviceCount, __func__)(count);
  if (error == hipErrorNoDevice) reportDenied("GPU");
  if (error == hipSuccess && *count < 2) reportDenied("second GPU");
  return error;
}

hipError_t hipDeviceCanAccessPeer(int* canAccessPeer, int deviceId, int peerDeviceId) {
  const hipError_t error =
      inRuntime(hipDeviceCanAccessPeer, __func__)(canAccessPeer, deviceId, peerDeviceId);
  if (error == hipSuccess && *canAccessPeer == 0 && deviceId != peerDeviceId) {
    reportDenied("peer access");
  }
  return error;
}
