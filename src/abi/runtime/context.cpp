#include "abi/runtime/context.hpp"

#include <utility>

#include "abi/call.hpp"
#include "channel/channel.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

// The thread's stack of contexts. The top one is its current device, so an entry holds the device
// to go back to. A plain list stays usable in static destructors.
struct Covered {
  int device;
  Covered* below;
};
constinit thread_local Covered* covered = nullptr;

void pop() {
  const std::unique_ptr<Covered> top(std::exchange(covered, covered->below));
  thisThread.device = top->device;
}

struct EmptyStack {
  ~EmptyStack() {
    while (covered != nullptr) pop();
  }
};

void push(const device::Device& device) {
  thread_local const EmptyStack atThreadExit;
  covered = new Covered{thisThread.device, covered};
  thisThread.device = device.ordinal;
}

// Runs another entry point with `device` current.
template <class EntryPoint>
hipError_t on(const device::Device& device, EntryPoint entryPoint) {
  const int current = std::exchange(thisThread.device, device.ordinal);
  const hipError_t result = entryPoint();
  thisThread.device = current;
  return result;
}

}  // namespace

hipError_t hipCtxCreate(hipCtx_t* context, unsigned flags, hipDevice_t ordinal) {
  return call([&] {
    hipCtx_t& created = deref(context);
    require(static_cast<size_t>(ordinal) < device::all().size(), "no GPU has that ordinal");
    device::Device& device = device::at(ordinal);
    push(device);
    device.flags = flags & hipDeviceScheduleMask;
    created = contextOf(device);
  });
}

hipError_t hipCtxDestroy(hipCtx_t context) {
  return call([&] {
    const device::Device& device = deviceOf(context, hipErrorInvalidValue);
    if (covered != nullptr && &device == &currentDevice()) pop();
  });
}

hipError_t hipCtxPushCurrent(hipCtx_t context) {
  return call([&] { push(deviceOf(context)); });
}

hipError_t hipCtxPopCurrent(hipCtx_t* context) {
  return call([&] {
    require(covered != nullptr, hipErrorInvalidContext, "the thread's stack of contexts is empty");
    if (context != nullptr) *context = contextOf(currentDevice());
    pop();
  });
}

// It replaces the top of the stack, or with null removes it.
hipError_t hipCtxSetCurrent(hipCtx_t context) {
  return call([&] {
    const device::Device* device = context != nullptr ? &deviceOf(context) : nullptr;
    if (covered != nullptr) pop();
    if (device != nullptr) push(*device);
  });
}

hipError_t hipCtxGetCurrent(hipCtx_t* context) {
  return call([&] { deref(context) = contextOf(currentDevice()); });
}

hipError_t hipCtxGetDevice(hipDevice_t* device) { return hipGetDevice(device); }

hipError_t hipCtxGetFlags(unsigned* flags) { return hipGetDeviceFlags(flags); }

hipError_t hipCtxSynchronize() { return hipDeviceSynchronize(); }

hipError_t hipCtxGetCacheConfig(hipFuncCache_t* preference) {
  return hipDeviceGetCacheConfig(preference);
}

hipError_t hipCtxSetCacheConfig(hipFuncCache_t preference) {
  return hipDeviceSetCacheConfig(preference);
}

hipError_t hipCtxGetSharedMemConfig(hipSharedMemConfig* banks) {
  return hipDeviceGetSharedMemConfig(banks);
}

hipError_t hipCtxSetSharedMemConfig(hipSharedMemConfig banks) {
  return hipDeviceSetSharedMemConfig(banks);
}

hipError_t hipCtxEnablePeerAccess(hipCtx_t peer, unsigned flags) {
  return call([&] { return hipDeviceEnablePeerAccess(deviceOf(peer).ordinal, flags); });
}

hipError_t hipCtxDisablePeerAccess(hipCtx_t peer) {
  return call([&] { return hipDeviceDisablePeerAccess(deviceOf(peer).ordinal); });
}

hipError_t hipDevicePrimaryCtxReset(hipDevice_t device) {
  return call([&] { return on(device::at(device), hipDeviceReset); });
}

// A primary context lasts as long as the process, so its references need no counting.
hipError_t hipDevicePrimaryCtxRetain(hipCtx_t* context, hipDevice_t device) {
  return call([&] { deref(context) = contextOf(device::at(device)); });
}

hipError_t hipDevicePrimaryCtxRelease(hipDevice_t device) {
  return call([&] { device::at(device); });
}

// It is active once the GPU has had a stream.
hipError_t hipDevicePrimaryCtxGetState(hipDevice_t ordinal, unsigned* flags, int* active) {
  return call([&] {
    device::Device& device = device::at(ordinal);
    if (flags != nullptr) *flags = device.flags;
    if (active != nullptr) *active = channel::Channel::anyOpenedOn(device);
  });
}

hipError_t hipDevicePrimaryCtxSetFlags(hipDevice_t device, unsigned /*flags*/) {
  return call([&] {
    device::at(device);
    fail(hipErrorContextAlreadyInUse, "the primary context exists already; use hipSetDeviceFlags");
  });
}
