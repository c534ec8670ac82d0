#include "memory/ipc.hpp"

#include <unistd.h>

#include "memory/mappings.hpp"
#include "memory/peers.hpp"
#include "memory/sizes.hpp"

namespace hipshot::memory {

bool isExportable(const Allocation& allocation) {
  return allocation.kind == Kind::Device || allocation.kind == Kind::StreamOrdered;
}

IpcHandle exportMemory(const void* pointer) {
  Allocation* allocation = find(pointer);
  require(allocation != nullptr && isExportable(*allocation),
          "only memory from hipMalloc or a pool can be shared");
  const Allocation& whole = allocation->whole();
  IpcHandle handle = {.bytes = whole.bytes,
                      .process = getpid(),
                      .allocationId = static_cast<uint32_t>(allocation->id)};
  if (allocation->segment != nullptr) {
    handle.offset = IpcHandle::kIsBlock | whole.offsetOf(allocation->address);
    handle.blockBytes = allocation->bytes;
  }
  require(
      hsa_amd_ipc_memory_create(whole.address, whole.bytes, &handle.memory) == HSA_STATUS_SUCCESS,
      "the driver cannot share the memory; an upstream kernel needs "
      "HSA_ENABLE_IPC_MODE_LEGACY=0");
  return handle;
}

int exportDmaBuffer(const void* pointer, size_t bytes) {
  const Allocation* allocation = find(pointer);
  require(allocation != nullptr && !allocation->isOnHost() && bytes != 0 &&
              bytes <= allocation->bytes - allocation->offsetOf(pointer),
          "the range does not lie within one allocation or mapping of device memory");
  if (allocation->kind == Kind::Virtual) return Mappings::get().exportDescriptor(*allocation);
  require(allocation->kind != Kind::Graph, hipErrorNotSupported, "graph memory cannot be exported");
  int descriptor = -1;
  uint64_t offset = 0;
  check(
      hsa_amd_portable_export_dmabuf(allocation->address, allocation->bytes, &descriptor, &offset),
      "export memory");
  // The program has no way to learn this offset, so its device would reach other data.
  if (offset != 0) {
    close(descriptor);
    fail(
        hipErrorNotSupported,
        "the allocation shares one of the driver's buffers; make it 2 MiB or more, with hipMalloc");
  }
  return descriptor;
}

std::byte* importMemory(const IpcHandle& handle, device::Device& device, hipMemPool_t pool) {
  const bool isBlock = (handle.offset & IpcHandle::kIsBlock) != 0;
  const size_t offset = isBlock ? handle.offset - IpcHandle::kIsBlock : 0;
  const size_t bytes = isBlock ? handle.blockBytes : handle.bytes;
  require(bytes != 0 && sum(offset, bytes) <= handle.bytes,
          "that is not a handle of shared memory");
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
                                    .address = static_cast<std::byte*>(address) + offset,
                                    .bytes = bytes,
                                    .pool = pool,
                                    .importOffset = offset});
    allocation.peers.add(visitors);
    return allocation.address;
  } catch (...) {
    hsa_amd_ipc_memory_detach(address);
    throw;
  }
}

}  // namespace hipshot::memory
