// ROCm 7's copies, fills, hints and exported ranges.

#include <vector>

#include "abi/memory/submission.hpp"
#include "memory/array.hpp"
#include "memory/ipc.hpp"
#include "memory/sizes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using device::Device;
using memory::product;

namespace {

template <class Element>
auto rows(void* to, size_t pitch, Element value, size_t width, size_t height) {
  return [=](Device* runner) {
    const size_t rowBytes = product(width, sizeof(Element));
    return fillOf(runner, {to, pitch, rowBytes, height}, {rowBytes, height, 1}, value,
                  sizeof(Element));
  };
}

auto boxBetweenPeers(const hipMemcpy3DPeerParms* params) {
  return [=](Device* runner) {
    const hipMemcpy3DPeerParms& box = deref(params);
    device::at(box.srcDevice);
    device::at(box.dstDevice);
    return copyOf(runner, hipMemcpy3DParms{box.srcArray, box.srcPos, box.srcPtr, box.dstArray,
                                           box.dstPos, box.dstPtr, box.extent, hipMemcpyDefault});
  };
}

struct BatchedCopy {
  work::Operation operation;
  hipMemcpySrcAccessOrder order;
};

// Nothing is enqueued unless every copy is valid. `describe` takes a device and an index.
template <class Describe>
void copyBatch(hipStream_t handle, size_t count, size_t* failedIndex, Describe describe) {
  size_t unwanted = 0;
  size_t& failed = failedIndex != nullptr ? *failedIndex : unwanted;
  failed = SIZE_MAX;
  require(count != 0, "the batch is empty");
  stream::Stream& stream = streamOf(handle);
  std::vector<work::Operation> copies;
  bool readsSourcesNow = false;
  for (failed = 0; failed < count; ++failed) {
    const auto [copy, order] = describe(&stream.device(), failed);
    require(order >= hipMemcpySrcAccessOrderStream && order <= hipMemcpySrcAccessOrderAny,
            "unknown order of access");
    readsSourcesNow |= order == hipMemcpySrcAccessOrderDuringApiCall;
    copies.push_back(copy);
  }
  failed = SIZE_MAX;
  if (readsSourcesNow) graph::capture::checkUncapturable(stream);
  for (const work::Operation& copy : copies) submitAsynchronous(stream, copy);
  if (readsSourcesNow) stream.synchronize();
}

// Zero for a pointer, whose elements are those of the other side.
size_t elementBytesOf(const hipMemcpy3DOperand& operand) {
  if (operand.type == hipMemcpyOperandTypePointer) return 0;
  require(operand.type == hipMemcpyOperandTypeArray, "unknown type of operand");
  const memory::Array* array = memory::Array::find(operand.op.array.array);
  require(array != nullptr, "no array has that handle");
  return array->elementBytes();
}

CopySide sideOf(const hipMemcpy3DOperand& operand, size_t elementBytes) {
  if (operand.type == hipMemcpyOperandTypePointer) {
    const auto& linear = operand.op.ptr;
    return {.memory = linear.ptr,
            .pitch = product(linear.rowLength, elementBytes),
            .rowsPerSlice = linear.layerHeight};
  }
  require(elementBytesOf(operand) == elementBytes, "the arrays' elements differ in size");
  const auto [x, y, z] = operand.op.array.offset;
  return {hipMemoryTypeArray, operand.op.array.array, {product(x, elementBytes), y, z}};
}

// The location as the older calls name it. One that is no location gives an unknown device.
int ordinalOf(const hipMemLocation& location) {
  switch (location.type) {
    case hipMemLocationTypeDevice: return location.id >= 0 ? location.id : hipInvalidDeviceId;
    case hipMemLocationTypeHost:
    case hipMemLocationTypeHostNuma:
    case hipMemLocationTypeHostNumaCurrent: return hipCpuDeviceId;
    default: return hipInvalidDeviceId;
  }
}

}  // namespace

hipError_t hipMemsetD2D8(hipDeviceptr_t dst, size_t pitch, unsigned char value, size_t width,
                         size_t height) {
  return perform(nullptr, rows(dst, pitch, value, width, height));
}

hipError_t hipMemsetD2D8Async(hipDeviceptr_t dst, size_t pitch, unsigned char value, size_t width,
                              size_t height, hipStream_t stream) {
  return enqueue(stream, rows(dst, pitch, value, width, height));
}

hipError_t hipMemsetD2D16(hipDeviceptr_t dst, size_t pitch, unsigned short value, size_t width,
                          size_t height) {
  return perform(nullptr, rows(dst, pitch, value, width, height));
}

hipError_t hipMemsetD2D16Async(hipDeviceptr_t dst, size_t pitch, unsigned short value, size_t width,
                               size_t height, hipStream_t stream) {
  return enqueue(stream, rows(dst, pitch, value, width, height));
}

hipError_t hipMemsetD2D32(hipDeviceptr_t dst, size_t pitch, unsigned value, size_t width,
                          size_t height) {
  return perform(nullptr, rows(dst, pitch, value, width, height));
}

hipError_t hipMemsetD2D32Async(hipDeviceptr_t dst, size_t pitch, unsigned value, size_t width,
                               size_t height, hipStream_t stream) {
  return enqueue(stream, rows(dst, pitch, value, width, height));
}

hipError_t hipMemcpy3DPeer(hipMemcpy3DPeerParms* params) {
  return perform(nullptr, boxBetweenPeers(params));
}

hipError_t hipMemcpy3DPeerAsync(hipMemcpy3DPeerParms* params, hipStream_t stream) {
  return enqueue(stream, boxBetweenPeers(params));
}

// Each set of attributes holds from the copy that `starts` gives for it up to the next set's.
hipError_t hipMemcpyBatchAsync(void** dsts, void** srcs, size_t* sizes, size_t count,
                               hipMemcpyAttributes* attributes, size_t* starts,
                               size_t attributeCount, size_t* failedIndex, hipStream_t stream) {
  return call([&] {
    size_t begun = 0;
    copyBatch(stream, count, failedIndex, [&](Device* runner, size_t index) {
      require(dsts != nullptr && srcs != nullptr && sizes != nullptr &&
                  (attributeCount == 0 || (attributes != nullptr && starts != nullptr)),
              "a required pointer is null");
      require(attributeCount <= count, "there are more attributes than copies");
      if (begun < attributeCount) {
        require(starts[begun] >= index && starts[begun] < count && starts[0] == 0,
                "the attributes' indices do not rise from zero within the batch");
        begun += starts[begun] == index;
      }
      return BatchedCopy{
          copyOf(runner, dsts[index], srcs[index], sizes[index], hipMemcpyDefault),
          begun != 0 ? attributes[begun - 1].srcAccessOrder : hipMemcpySrcAccessOrderStream};
    });
  });
}

hipError_t hipMemcpy3DBatchAsync(size_t count, hipMemcpy3DBatchOp* boxes, size_t* failedIndex,
                                 unsigned long long flags, hipStream_t stream) {
  return call([&] {
    copyBatch(stream, count, failedIndex, [&](Device* runner, size_t index) {
      require(boxes != nullptr && flags == 0, "the list is null, or flags are given");
      const hipMemcpy3DBatchOp& box = boxes[index];
      const size_t elementBytes =
          std::max({elementBytesOf(box.dst), elementBytesOf(box.src), size_t{1}});
      hipExtent extent = box.extent;
      extent.width = product(extent.width, elementBytes);
      return BatchedCopy{copyOf(runner, sideOf(box.dst, elementBytes),
                                sideOf(box.src, elementBytes), extent, hipMemcpyDefault),
                         box.srcAccessOrder};
    });
  });
}

hipError_t hipMemAdvise_v2(const void* pointer, size_t bytes, hipMemoryAdvise advice,
                           hipMemLocation location) {
  return hipMemAdvise(pointer, bytes, advice, ordinalOf(location));
}

hipError_t hipMemPrefetchAsync_v2(const void* pointer, size_t bytes, hipMemLocation location,
                                  unsigned flags, hipStream_t stream) {
  if (flags != 0) return thisThread.record(hipErrorInvalidValue);
  return hipMemPrefetchAsync(pointer, bytes, ordinalOf(location), stream);
}

hipError_t hipMemGetHandleForAddressRange(void* handle, hipDeviceptr_t pointer, size_t bytes,
                                          hipMemRangeHandleType type, unsigned long long flags) {
  return call([&] {
    int& result = deref(static_cast<int*>(handle));
    require(type == hipMemRangeHandleTypeDmaBufFd, "unknown type of handle");
    require(flags == 0, hipErrorNotSupported, "the type of mapping cannot be chosen");
    result = memory::exportDmaBuffer(pointer, bytes);
  });
}
