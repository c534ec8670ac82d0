// The last error, and the names of errors. None of it needs a GPU.

#include <algorithm>
#include <utility>

#include "abi/call.hpp"
#include "abi/later_values.hpp"

using namespace hipshot::abi;

namespace {

struct Named {
  hipError_t code;
  const char* name;
  const char* meaning;  // stock's, to the letter: programs and their tests match on it
};

constexpr const char* kUnknown = "unknown error";

#define NAMED(code, meaning) \
  Named { code, #code, meaning }
constexpr Named kErrors[] = {
    NAMED(hipSuccess, "no error"),
    NAMED(hipErrorInvalidValue, "invalid argument"),
    NAMED(hipErrorOutOfMemory, "out of memory"),
    NAMED(hipErrorNotInitialized, "initialization error"),
    NAMED(hipErrorDeinitialized, "driver shutting down"),
    NAMED(hipErrorProfilerDisabled, "profiler disabled while using external profiling tool"),
    NAMED(hipErrorProfilerNotInitialized, "profiler is not initialized"),
    NAMED(hipErrorProfilerAlreadyStarted, "profiler already started"),
    NAMED(hipErrorProfilerAlreadyStopped, "profiler already stopped"),
    NAMED(hipErrorInvalidConfiguration, "invalid configuration argument"),
    NAMED(hipErrorInvalidPitchValue, "invalid pitch argument"),
    NAMED(hipErrorInvalidSymbol, "invalid device symbol"),
    NAMED(hipErrorInvalidDevicePointer, "invalid device pointer"),
    NAMED(hipErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"),
    NAMED(hipErrorInsufficientDriver, "driver version is insufficient for runtime version"),
    NAMED(hipErrorMissingConfiguration, "__global__ function call is not configured"),
    NAMED(hipErrorPriorLaunchFailure, "unspecified launch failure in prior launch"),
    NAMED(hipErrorInvalidDeviceFunction, "invalid device function"),
    NAMED(hipErrorNoDevice, "no ROCm-capable device is detected"),
    NAMED(hipErrorInvalidDevice, "invalid device ordinal"),
    NAMED(hipErrorInvalidImage, "device kernel image is invalid"),
    NAMED(hipErrorInvalidContext, "invalid device context"),
    NAMED(hipErrorContextAlreadyCurrent, "context is already current context"),
    NAMED(hipErrorMapFailed, "mapping of buffer object failed"),
    NAMED(hipErrorUnmapFailed, "unmapping of buffer object failed"),
    NAMED(hipErrorArrayIsMapped, "array is mapped"),
    NAMED(hipErrorAlreadyMapped, "resource already mapped"),
    NAMED(hipErrorNoBinaryForGpu, "no kernel image is available for execution on the device"),
    NAMED(hipErrorAlreadyAcquired, "resource already acquired"),
    NAMED(hipErrorNotMapped, "resource not mapped"),
    NAMED(hipErrorNotMappedAsArray, "resource not mapped as array"),
    NAMED(hipErrorNotMappedAsPointer, "resource not mapped as pointer"),
    NAMED(hipErrorECCNotCorrectable, "uncorrectable ECC error encountered"),
    NAMED(hipErrorUnsupportedLimit, "limit is not supported on this architecture"),
    NAMED(hipErrorContextAlreadyInUse,
          "exclusive-thread device already in use by a different thread"),
    NAMED(hipErrorPeerAccessUnsupported, "peer access is not supported between these two devices"),
    NAMED(hipErrorInvalidKernelFile, "invalid kernel file"),
    NAMED(hipErrorInvalidGraphicsContext, "invalid OpenGL or DirectX context"),
    NAMED(hipErrorInvalidSource, "device kernel image is invalid"),
    NAMED(hipErrorFileNotFound, "file not found"),
    NAMED(hipErrorSharedObjectSymbolNotFound, "shared object symbol not found"),
    NAMED(hipErrorSharedObjectInitFailed, "shared object initialization failed"),
    NAMED(hipErrorOperatingSystem, "OS call failed or operation not supported on this OS"),
    NAMED(hipErrorInvalidHandle, "invalid resource handle"),
    NAMED(hipErrorIllegalState, "the operation cannot be performed in the present state"),
    NAMED(hipErrorNotFound, "named symbol not found"),
    NAMED(hipErrorNotReady, "device not ready"),
    NAMED(hipErrorIllegalAddress, "an illegal memory access was encountered"),
    NAMED(hipErrorLaunchOutOfResources, "too many resources requested for launch"),
    NAMED(hipErrorLaunchTimeOut, "the launch timed out and was terminated"),
    NAMED(hipErrorPeerAccessAlreadyEnabled, "peer access is already enabled"),
    NAMED(hipErrorPeerAccessNotEnabled, "peer access has not been enabled"),
    NAMED(hipErrorSetOnActiveProcess, "cannot set while device is active in this process"),
    NAMED(hipErrorContextIsDestroyed, "context is destroyed"),
    NAMED(hipErrorAssert, "device-side assert triggered"),
    NAMED(hipErrorHostMemoryAlreadyRegistered,
          "part or all of the requested memory range is already mapped"),
    NAMED(hipErrorHostMemoryNotRegistered,
          "pointer does not correspond to a registered memory region"),
    NAMED(hipErrorLaunchFailure, "unspecified launch failure"),
    NAMED(hipErrorCooperativeLaunchTooLarge, "too many blocks in cooperative launch"),
    NAMED(hipErrorNotSupported, "operation not supported"),
    NAMED(hipErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"),
    NAMED(hipErrorStreamCaptureInvalidated,
          "operation failed due to a previous error during capture"),
    NAMED(hipErrorStreamCaptureMerge,
          "operation would result in a merge of separate capture sequences"),
    NAMED(hipErrorStreamCaptureUnmatched, "capture was not ended in the same stream as it began"),
    NAMED(hipErrorStreamCaptureUnjoined, "capturing stream has unjoined work"),
    NAMED(hipErrorStreamCaptureIsolation,
          "dependency created on uncaptured work in another stream"),
    NAMED(hipErrorStreamCaptureImplicit,
          "operation would make the legacy stream depend on a capturing blocking stream"),
    NAMED(hipErrorCapturedEvent,
          "operation not permitted on an event last recorded in a capturing stream"),
    NAMED(hipErrorStreamCaptureWrongThread,
          "attempt to terminate a thread-local capture sequence from another thread"),
    NAMED(hipErrorGraphExecUpdateFailure,
          "the graph update was not performed because it included changes which violated "
          "constraints specific to instantiated graph update"),
    NAMED(hipErrorUnknown, kUnknown),
    NAMED(hipErrorRuntimeMemory, "runtime memory call returned error"),
    NAMED(hipErrorRuntimeOther, "runtime call other than memory returned error"),
#if HIP_VERSION_MAJOR >= 7
    NAMED(hipErrorInvalidChannelDescriptor,
          "invalid resource description of texture passed to the api"),
    NAMED(hipErrorInvalidTexture, "invalid texture object passed to the api"),
    // These came after 7.2, and have words of our own.
    {v7::kInvalidResourceType, "hipErrorInvalidResourceType", "invalid type of resource"},
    {v7::kInvalidResourceConfiguration, "hipErrorInvalidResourceConfiguration",
     "invalid configuration of a resource"},
    {v7::kStreamDetached, "hipErrorStreamDetached", "the stream's context has been destroyed"},
    {v7::kInvalidClusterSize, "hipErrorInvalidClusterSize", "invalid cluster size"},
#else
    NAMED(hipErrorTbd, kUnknown),
#endif
};
#undef NAMED

// A value that is no error's gets the entry of hipErrorUnknown.
const Named& entryOf(hipError_t code) {
  const Named* found = std::ranges::find(kErrors, code, &Named::code);
  return found != std::end(kErrors) ? *found : entryOf(hipErrorUnknown);
}

hipError_t lookUp(hipError_t code, const char* Named::* part, const char** text) {
  if (text == nullptr) return hipErrorInvalidValue;
  const Named& entry = entryOf(code);
  *text = entry.*part;
  return entry.code == code ? hipSuccess : hipErrorInvalidValue;
}

}  // namespace

hipError_t hipGetLastError() { return std::exchange(thisThread.lastError, hipSuccess); }

hipError_t hipExtGetLastError() {
  return release::kIs7 ? std::exchange(thisThread.lastResult, hipSuccess) : hipGetLastError();
}

hipError_t hipPeekAtLastError() { return thisThread.lastError; }

const char* hipGetErrorName(hipError_t code) { return entryOf(code).name; }

const char* hipGetErrorString(hipError_t code) { return entryOf(code).meaning; }

hipError_t hipDrvGetErrorName(hipError_t code, const char** name) {
  return lookUp(code, &Named::name, name);
}

hipError_t hipDrvGetErrorString(hipError_t code, const char** meaning) {
  return lookUp(code, &Named::meaning, meaning);
}
