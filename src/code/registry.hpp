// The device code that is compiled into a program and its libraries. Their static constructors
// register it, which only notes names. A fat binary is loaded on a GPU when it is first used there.
//
// Threading: any thread may call it.

#pragma once

#include <array>
#include <vector>

#include "code/kernel.hpp"
#include "code/stub_cache.hpp"

namespace hipshot::code {

struct FatBinary;

// The code that the wrapper points to must stay valid until the binary is unregistered.
FatBinary& registerFatBinary(const void* wrapper);
void registerKernel(FatBinary& binary, const void* stub, const char* name);
void registerVariable(FatBinary& binary, const void* shadow, const char* name);
// Host code reaches the variable through `*pointer` with no call to HIP, so this one starts ROCr.
void registerManagedVariable(FatBinary& binary, void** pointer, std::span<std::byte> initialValue,
                             const char* name);

// The GPUs whose work may use the binary's code or variables.
std::vector<device::Device*> usersOf(const FatBinary& binary);
// Those must have finished that work. Code that a graph holds stays loaded.
void unregisterFatBinary(FatBinary& binary);

// Whether exit handlers are running. It may not be known yet to those of a library that was opened
// after the first load.
bool isExiting();

// Null for an unknown stub.
const char* kernelNameOf(const void* stub);

namespace detail {
inline constinit std::array<StubCache, device::Device::kMaxDevices> stubCaches{};
const Kernel* loadKernel(const void* stub, device::Device& device);
}  // namespace detail

// Null for an unknown stub. It takes no lock after the first time.
inline const Kernel* findKernel(const void* stub, device::Device& device) {
  const Kernel* known = detail::stubCaches[device.ordinal].find(stub);
  return known != nullptr ? known : detail::loadKernel(stub, device);
}

}  // namespace hipshot::code
