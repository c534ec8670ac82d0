// What the library says about itself: its versions and its entry points.

#include <hipshot/hipshot.h>

#include <string>
#include <string_view>

#include "abi/call.hpp"
#include "abi/exports.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// Two names stand for their R0600 forms in programs built for ROCm 6.0 or later.
std::string_view symbolFor(std::string_view name, int hipVersion) {
  if (hipVersion < 600) return name;
  if (name == "hipGetDeviceProperties") return "hipGetDevicePropertiesR0600";
  return name == "hipChooseDevice" ? "hipChooseDeviceR0600" : name;
}

}  // namespace

const char* hipshotVersion() { return HIPSHOT_VERSION; }

hipError_t hipInit(unsigned flags) {
  return call([&] { require(flags == 0, "hipInit takes no flags"); });
}

// It needs no GPU.
hipError_t hipRuntimeGetVersion(int* version) {
  if (version == nullptr) return thisThread.record(hipErrorInvalidValue);
  *version = release::kVersion;
  return thisThread.record(hipSuccess);
}

hipError_t hipDriverGetVersion(int* version) { return hipRuntimeGetVersion(version); }

hipError_t hipGetProcAddress(const char* name, void** address, int hipVersion, uint64_t flags,
                             hipDriverProcAddressQueryResult* status) {
  return call([&] {
    require(name != nullptr && *name != '\0', "the name is null or empty");
    void*& result = deref(address) = nullptr;
    if (release::kIs7 && flags == kPerThreadLookup) result = findExport(name + std::string("_spt"));
    if (result == nullptr) result = findExport(symbolFor(name, hipVersion));
    const bool found = result != nullptr;
    if (status != nullptr) {
      *status = found ? HIP_GET_PROC_ADDRESS_SUCCESS : HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    // Programs try optional names, so a miss costs an exception only if its cause is to be logged.
    require(found || !logs(LogLevel::Errors), "no entry point has that name");
    return found ? hipSuccess : hipErrorInvalidValue;
  });
}

// What debuggers show of the runtime.
extern "C" const char* HIPSHOT_BODY(amd_dbgapi_get_build_name)() {
  return "hipshot " HIPSHOT_VERSION;
}
extern "C" const char* HIPSHOT_BODY(amd_dbgapi_get_git_hash)() { return ""; }
extern "C" size_t HIPSHOT_BODY(amd_dbgapi_get_build_id)() { return 0; }

// The library holds no precompiled header for hiprtc.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void __hipGetPCH(const char** header, unsigned* size) {
  if (header != nullptr) *header = nullptr;
  if (size != nullptr) *size = 0;
}
