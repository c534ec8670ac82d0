#include "memory/ipc.hpp"

#include <unistd.h>

#include "memory/peers.hpp"

namespace hipshot::memory {

bool isExportable(const Allocation& allocation) {
  return allocation.kind == Kind::Device || allocation.kind == Kind::StreamOrdered;
}

IpcHandle exportMemory(const void* pointer) {
  const Allocation* allocation = find(pointer);
  require(allocation != nullptr && isExportable(*allocation),
          "only memory from hipMalloc or a pool can be shared");
  IpcHandle handle = {.bytes = allocation->bytes,
                      .offset = allocation->offsetOf(pointer),
                      .process = getpid(),
                      .allocationId = {static_cast<uint32_t>(allocation->id),
                                       static_cast<uint32_t>(allocation->id >> 32)}};
  require(hsa_amd_ipc_memory_create(allocation->address, allocation->bytes, &handle.memory) ==
              HSA_STATUS_SUCCESS,
          "the driver cannot share the memory; an upstream kernel needs "
          "HSA_ENABLE_IPC_MODE_LEGACY=0");
  return handle;
}

std::byte* importMemory(const IpcHandle& handle, device::Device& device, hipMemPool_t pool) {
  require(handle.offset < handle.bytes, "that is not a handle of shared memory");
  // Given no GPUs, ROCr maps it for the owner's peers, and succeeds although `device` is none.
  device::DeviceSet visitors;
  std::vector<hsa_agent_t> agents = {device.agent};
  for (const device::Device* visitor : device::all()) {
    if (!canVisit(*visitor, device)) continue;
    visitors |= device::DeviceSet::of(*visitor);
    agents.push_back(visitor->agent);
  }
  void* address = nullptr;
  require(hsa_amd_ipc_memory_attach(&handle.memory, handle.bytes, agents.size(), agents.data(),
                                    &address) == HSA_STATUS_SUCCESS,
          hipErrorInvalidDevicePointer, "the shared memory is gone, or cannot be mapped");
  try {
    Allocation& allocation = enter({.kind = Kind::Imported,
                                    .device = &device,
                                    .address = static_cast<std::byte*>(address),
                                    .bytes = handle.bytes,
                                    .pool = pool});
    allocation.peers.add(visitors);
    return allocation.address + handle.offset;
  } catch (...) {
    hsa_amd_ipc_memory_detach(address);
    throw;
  }
}

}  // namespace hipshot::memory
