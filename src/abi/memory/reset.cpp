// Resetting a device frees the program's memory, and gives its variables their initial values.
// Streams, events, graphs and modules live on.

#include "abi/memory/submission.hpp"
#include "code/code_object.hpp"
#include "memory/allocator.hpp"
#include "memory/array.hpp"
#include "memory/peers.hpp"
#include "pool/graph_heap.hpp"
#include "pool/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using memory::Allocation;
using memory::Kind;

namespace {

std::vector<Allocation*> allocationsOf(const device::Device& device, Kind kind) {
  std::vector<Allocation*> found;
  memory::forEachAllocation([&](Allocation& allocation) {
    if (allocation.device == &device && allocation.kind == kind) found.push_back(&allocation);
  });
  return found;
}

void reset(device::Device& device) {
  // Any GPU may be using its memory, or host memory that was allocated for it.
  for (device::Device* any : device::all()) channel::Channel::synchronizeAll(*any);

  stream::Stream::closeAllOf(device);
  code::CodeObject::resetAllOn(device);
  memory::Array::destroyAllOf(device);
  pool::GraphHeap::get().freeAllOf(device);
  for (const auto& pool : pool::MemoryPool::allOf(device)) pool->freeAll();
  pool::MemoryPool::defaultOf(device).makeCurrent();
  for (const Kind kind : {Kind::Device, Kind::Imported, Kind::External, Kind::Pinned,
                          Kind::Registered, Kind::Managed}) {
    for (const Allocation* allocation : allocationsOf(device, kind)) memory::release(*allocation);
  }
  for (const device::Device* other : device::all()) {
    memory::disablePeerAccess(device, *other);
    memory::disablePeerAccess(*other, device);
  }
  device.flags = hipDeviceScheduleSpin;
}

}  // namespace

hipError_t hipDeviceReset() {
  return manageMemory([] { reset(currentDevice()); });
}
