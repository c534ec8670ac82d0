// Allocating and freeing in a stream's order. A capturing stream makes graph nodes of both.

#include "abi/handles.hpp"
#include "abi/memory/allocation.hpp"
#include "pool/graph_heap.hpp"
#include "pool/memory_pool.hpp"

using namespace hipshot;
using namespace hipshot::abi;

namespace {

stream::Stream& orderingStream(hipStream_t handle) {
  require(handle == nullptr || handle == hipStreamLegacy || handle == hipStreamPerThread ||
              stream::Stream::find(handle) != nullptr,
          hipErrorInvalidHandle, "no stream has that handle");
  return streamOf(handle);
}

void* captureAllocation(stream::Stream& stream, pool::MemoryPool& pool, size_t bytes) {
  hipMemAllocNodeParams params{.bytesize = bytes};
  params.poolProps.allocType = hipMemAllocationTypePinned;
  params.poolProps.location = pool.properties().location;
  const auto buffer = makeRef<pool::GraphBuffer>(params, pool.visitors());
  stream.submit(work::Allocate{buffer.get()});
  return buffer->params().dptr;
}

void* allocate(stream::Stream& stream, pool::MemoryPool& pool, size_t bytes) {
  if (bytes == 0) return nullptr;
  if (stream.captured.capture) return captureAllocation(stream, pool, bytes);
  return pool.allocate(bytes, stream.beginWork()).address;
}

}  // namespace

hipError_t hipMallocAsync(void** ptr, size_t size, hipStream_t stream) {
  return call([&] {
    void*& result = deref(ptr) = nullptr;
    stream::Stream& target = orderingStream(stream);
    result = allocate(target, pool::MemoryPool::currentOf(target.device()), size);
  });
}

hipError_t hipMallocFromPoolAsync(void** ptr, size_t size, hipMemPool_t pool, hipStream_t stream) {
  return call([&] {
    void*& result = deref(ptr) = nullptr;
    pool::MemoryPool& source = pool::MemoryPool::at(pool);
    result = allocate(orderingStream(stream), source, size);
  });
}

hipError_t hipFreeAsync(void* ptr, hipStream_t stream) {
  return call([&] {
    stream::Stream& target = orderingStream(stream);
    if (release::kTakesNullPointers && ptr == nullptr) return;
    if (target.captured.capture) {
      return target.submit(work::Free{pool::GraphBuffer::at(ptr).get()});
    }
    memory::Allocation& allocation = allocationStartingAt(ptr);
    deallocate(allocation, target.beginWork().settle());
  });
}
