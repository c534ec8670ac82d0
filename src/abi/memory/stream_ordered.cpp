// Allocating and freeing in a stream's order. A capturing stream makes graph nodes of both.

#include "abi/handles.hpp"
#include "abi/memory/allocation.hpp"
#include "stream/graph_heap.hpp"
#include "stream/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

stream::Stream& orderingStream(hipStream_t handle) {
  require(handle == nullptr || handle == hipStreamLegacy || handle == hipStreamPerThread ||
              stream::Stream::find(handle) != nullptr,
          hipErrorInvalidHandle, "no stream has that handle");
  return streamOf(handle);
}

void* captureAllocation(stream::Stream& stream, size_t bytes) {
  hipMemAllocNodeParams params{.bytesize = bytes};
  params.poolProps.allocType = hipMemAllocationTypePinned;
  params.poolProps.location = {hipMemLocationTypeDevice, stream.device().ordinal};
  const auto buffer = makeRef<stream::GraphBuffer>(params, 0);
  stream.submit(stream::Allocate{buffer.get()});
  return buffer->params().dptr;
}

}  // namespace

hipError_t hipMallocAsync(void** ptr, size_t size, hipStream_t stream) {
  return call([&] {
    void*& result = deref(ptr) = nullptr;
    stream::Stream& target = orderingStream(stream);
    if (size == 0) return;
    if (target.captured.capture) {
      result = captureAllocation(target, size);
      return;
    }
    target.withChannel([&](stream::Channel& channel) {
      result = stream::MemoryPool::of(target.device()).allocate(size, channel).address;
    });
  });
}

hipError_t hipFreeAsync(void* ptr, hipStream_t stream) {
  return call([&] {
    stream::Stream& target = orderingStream(stream);
    if (target.captured.capture) {
      return target.submit(stream::Free{stream::GraphBuffer::at(ptr).get()});
    }
    memory::Allocation& allocation = allocationStartingAt(ptr);
    stream::Point lastUse;
    target.withChannel([&](stream::Channel& channel) { lastUse = channel.settle(); });
    deallocate(allocation, lastUse);
  });
}
