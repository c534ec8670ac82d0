// ROCm 7's other ways to ask hipGetProcAddress.

#include "abi/call.hpp"
#include "abi/exports.hpp"
#include "abi/v7/later_calls.h"

using namespace hipshot::abi;

namespace {

static_assert(hipEnablePerThreadDefaultStream == kPerThreadLookup);

uint64_t perThreadByDefault(uint64_t flags) {
  return flags == hipEnableDefault ? kPerThreadLookup : flags;
}

}  // namespace

hipError_t hipGetProcAddress_spt(const char* symbol, void** pfn, int hipVersion, uint64_t flags,
                                 hipDriverProcAddressQueryResult* symbolStatus) {
  return hipGetProcAddress(symbol, pfn, hipVersion, perThreadByDefault(flags), symbolStatus);
}

hipError_t hipGetDriverEntryPoint(const char* name, void** address, unsigned long long flags,
                                  hipDriverEntryPointQueryResult* status) {
  if (flags > kPerThreadLookup) return thisThread.record(hipErrorInvalidValue);
  const hipError_t result =
      hipGetProcAddress(name, address, release::kVersion / 100'000, flags, nullptr);
  if (status != nullptr) {
    *status = result == hipSuccess ? hipDriverEntryPointSuccess : hipDriverEntryPointSymbolNotFound;
  }
  return result;
}

extern "C" hipError_t hipGetDriverEntryPoint_spt(const char* name, void** address,
                                                 unsigned long long flags,
                                                 hipDriverEntryPointQueryResult* status) {
  return hipGetDriverEntryPoint(name, address, perThreadByDefault(flags), status);
}
