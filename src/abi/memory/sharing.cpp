// Sharing device memory, and pools of it, with other processes.

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

#include "abi/memory/allocation.hpp"
#include "abi/memory/submission.hpp"
#include "memory/allocator.hpp"
#include "memory/ipc.hpp"
#include "memory/peers.hpp"
#include "pool/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::IpcHandle;
using pool::MemoryPool;

namespace {

// What a pool's descriptor reads as. Each exported pointer brings its own memory, so the importing
// process needs no more.
struct PoolRecord {
  static constexpr uint64_t kMagic = 0x6c6f6f70'6d656d68;

  uint64_t magic = kMagic;
  hipMemPoolProps properties{};
  device::DeviceSet visitors;
};

int descriptorHolding(const PoolRecord& record) {
  const int file = memfd_create("hipshot-pool", MFD_CLOEXEC);
  if (file >= 0 && write(file, &record, sizeof record) == sizeof record) return file;
  close(file);
  fail(hipErrorOutOfMemory, "the process has no room for another file");
}

}  // namespace

hipError_t hipIpcGetMemHandle(hipIpcMemHandle_t* handle, void* devPtr) {
  return call([&] {
    hipIpcMemHandle_t& result = deref(handle);
    result = std::bit_cast<hipIpcMemHandle_t>(memory::exportMemory(devPtr));
  });
}

hipError_t hipIpcOpenMemHandle(void** devPtr, hipIpcMemHandle_t handle, unsigned flags) {
  return call([&] {
    void*& result = deref(devPtr);
    require(flags == hipIpcMemLazyEnablePeerAccess,
            "the flags are not hipIpcMemLazyEnablePeerAccess");
    const auto shared = std::bit_cast<IpcHandle>(handle);
    require(shared.process != getpid(), hipErrorInvalidContext,
            "the process that made a handle cannot open it");
    result = memory::importMemory(shared, currentDevice());
  });
}

hipError_t hipIpcCloseMemHandle(void* devPtr) {
  return manageMemory([&] {
    const memory::Allocation* allocation = memory::find(devPtr);
    require(allocation != nullptr && allocation->kind == memory::Kind::Imported,
            "that memory is not from hipIpcOpenMemHandle");
    waitForUsers(*allocation);
    memory::release(*allocation);
  });
}

hipError_t hipMemPoolExportToShareableHandle(void* sharedHandle, hipMemPool_t pool,
                                             hipMemAllocationHandleType type, unsigned flags) {
  return call([&] {
    int& result = deref(static_cast<int*>(sharedHandle));
    MemoryPool& exported = MemoryPool::at(pool);
    const hipMemPoolProps& properties = exported.properties();
    require(flags == 0, "the call takes no flags");
    require(type == hipMemHandleTypePosixFileDescriptor && type == properties.handleTypes,
            "the pool was not made for that type of handle");
    result = descriptorHolding({.properties = properties, .visitors = exported.visitors()});
  });
}

hipError_t hipMemPoolImportFromShareableHandle(hipMemPool_t* pool, void* sharedHandle,
                                               hipMemAllocationHandleType type, unsigned flags) {
  return call([&] {
    hipMemPool_t& result = deref(pool);
    require(flags == 0, "the call takes no flags");
    PoolRecord record;
    require(pread(descriptorOf(sharedHandle, type), &record, sizeof record, 0) == sizeof record &&
                record.magic == PoolRecord::kMagic,
            "that is not a pool's descriptor");
    // The exporting process may see more GPUs than this one.
    int& ordinal = record.properties.location.id;
    if (ordinal >= std::ssize(device::all())) ordinal = currentDevice().ordinal;
    MemoryPool& imported = MemoryPool::create(record.properties);
    for (const device::Device& gpu : record.visitors& device::DeviceSet::whole()) {
      if (memory::canVisit(gpu, imported.device())) {
        imported.setAccess(gpu, hipMemAccessFlagsProtReadWrite);
      }
    }
    result = imported.handle();
  });
}

hipError_t hipMemPoolExportPointer(hipMemPoolPtrExportData* exportData, void* ptr) {
  return call([&] {
    hipMemPoolPtrExportData& result = deref(exportData);
    result = std::bit_cast<hipMemPoolPtrExportData>(memory::exportMemory(ptr));
  });
}

hipError_t hipMemPoolImportPointer(void** ptr, hipMemPool_t pool,
                                   hipMemPoolPtrExportData* exportData) {
  return call([&] {
    void*& result = deref(ptr);
    result = memory::importMemory(std::bit_cast<IpcHandle>(deref(exportData)),
                                  MemoryPool::at(pool).device(), pool);
  });
}
