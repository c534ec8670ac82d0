// Memory of other APIs, which comes as a file descriptor.

#include "memory/external.hpp"

#include <memory>

#include "abi/call.hpp"
#include "base/handle_table.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::ExternalMemory;

namespace {

constinit HandleTable<ExternalMemory, hipExternalMemory_t, HandleKind::ExternalMemory> imports;

ExternalMemory& importOf(hipExternalMemory_t handle) {
  ExternalMemory* memory = imports.find(handle);
  require(memory != nullptr, "no external memory has that handle");
  return *memory;
}

}  // namespace

hipError_t hipImportExternalMemory(hipExternalMemory_t* memory,
                                   const hipExternalMemoryHandleDesc* description) {
  return call([&] {
    hipExternalMemory_t& result = deref(memory);
    require(deref(description).type == hipExternalMemoryHandleTypeOpaqueFd,
            "under Linux, external memory comes as a file descriptor");
    require((description->flags & ~hipExternalMemoryDedicated) == 0, "unknown flags");
    require(description->size != 0, "the size is zero");
    auto imported = std::make_unique<ExternalMemory>(description->handle.fd, description->size,
                                                     currentDevice());
    result = imports.insert(imported.get());
    std::ignore = imported.release();
  });
}

hipError_t hipExternalMemoryGetMappedBuffer(void** devPtr, hipExternalMemory_t memory,
                                            const hipExternalMemoryBufferDesc* range) {
  return call([&] {
    void*& result = deref(devPtr);
    require(deref(range).flags == 0, "the call takes no flags");
    result = importOf(memory).map(range->offset, range->size, currentDevice()).address;
  });
}

hipError_t hipDestroyExternalMemory(hipExternalMemory_t memory) {
  return call([&] {
    const std::unique_ptr<ExternalMemory> destroyed(&importOf(memory));
    imports.erase(memory);
  });
}
