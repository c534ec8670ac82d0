// Where the sweep expects less, and why.

#pragma once

#include <algorithm>
#include <regex>
#include <span>
#include <string>

namespace sweep {

inline bool isListed(std::span<const char* const> patterns, const std::string& text) {
  return std::ranges::any_of(
      patterns, [&](const char* pattern) { return std::regex_match(text, std::regex(pattern)); });
}

// Exports with no prototype in prototypes.h.
inline constexpr const char* kUnswept[] = {
    "__hip(Unr|R)egister.*",                          // Only the compiler calls them.
    "__gnu_.*|amd_dbgapi_.*|hipGetCmdName",           // They take numbers at most.
    "hiprtc.*",                                       // They are libhiprtc's.
    "hip(Graphics)?GL.*|hipRegisterTracerCallback",   // They ignore their arguments.
    "_Z24hip.*|hipHccModuleLaunchKernel",             // They are hipExtModuleLaunchKernel.
    "hip(ChooseDevice|GetDeviceProperties)(R0000)?",  // They convert for those that end in R0600.
    // The stubs of calls that came after HIP 7.2. They ignore their arguments.
    "__hipOnError|hipProfiler.*Ext|hipExt.*Logging.*|hipExtMemcpyBatchAsync|hip(Drv)?MemDiscard.*",
    "hip.*(DevResource|DevSmResource|ExecutionCtx|GreenCtx).*|hipOccupancy.*Cluster.*",
    "hipDevice(GetLuid|FlushGPUDirectRDMAWrites)|hipMipmappedArrayGetMemoryRequirements",
};

// Calls for which the sweep has no good arguments. They still get the bad ones.
inline constexpr const char* kNeverSucceed[] = {
    "hipIpc(Open|Close).*|hipMem(Pool)?Import.*",         // They need another process.
    "hipDevicePrimaryCtxSetFlags|hipFreeMipmappedArray",  // They always fail.
    "hipLink(Add.*|Complete|Destroy)",                    // They need libhiprtc, and bitcode.
    "hipModuleGetTexRef",                                 // The module has no texture.
};

// "ENTRY_POINT ARGUMENT: MISTAKE" that is none there.
inline constexpr const char* kTakeAnything[] = {
    "(__hipPushCallConfiguration|hipConfigureCall) .*",  // The launch checks them.
    "hipExt.*Kernel (start|stop)Event: null",
    "hipDeviceGetTexture1DLinearMaxWidth channel bits: .*",  // The answer is zero.
    "hipCtxSetCurrent ctx: null",
    "hip(Drv)?Graph.* ctx: .*",  // It is not used, so programs for stock may leave it unset.
    ".* (tex|texture|surface)Object: destroyed long ago",  // They are addresses, which get reused.
    "hip(Destroy(Surface|Texture)Object|TexObjectDestroy) .*: null",  // as free(nullptr)
    "hip.*Occupancy.* dynSharedMemPerBlk: .*",                        // The answer is zero.
    "hip(GraphInstantiate bufferSize|MemPoolTrimTo min_bytes_to_hold): .*",
    "hipGetProcAddress(_spt)? flags: .*",       // Stock 7.2 ignores them.
    "hip.*UserObject.* object: .*destroyed.*",  // AMD's tests expect success.
};

}  // namespace sweep
