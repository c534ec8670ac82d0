// The hipMemset family.

#include "abi/memory/submission.hpp"
#include "memory/sizes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using device::Device;

namespace {

template <class Element>
auto elements(void* to, Element value, size_t count) {
  return [=](Device* runner) {
    return fillOf(runner, {to}, {memory::product(count, sizeof(Element)), 1, 1}, value,
                  sizeof(Element));
  };
}

auto box(const hipPitchedPtr& to, uint8_t value, const hipExtent& extent) {
  return [=](Device* runner) { return fillOf(runner, to, extent, value, 1); };
}

}  // namespace

hipError_t hipMemset(void* dst, int value, size_t sizeBytes) {
  return perform(nullptr, elements<uint8_t>(dst, value, sizeBytes));
}

hipError_t hipMemset_spt(void* dst, int value, size_t sizeBytes) {
  return perform(hipStreamPerThread, elements<uint8_t>(dst, value, sizeBytes));
}

hipError_t hipMemsetAsync(void* dst, int value, size_t sizeBytes, hipStream_t stream) {
  return enqueue(stream, elements<uint8_t>(dst, value, sizeBytes));
}

hipError_t hipMemsetAsync_spt(void* dst, int value, size_t sizeBytes, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), elements<uint8_t>(dst, value, sizeBytes));
}

hipError_t hipMemsetD8(hipDeviceptr_t dst, unsigned char value, size_t count) {
  return perform(nullptr, elements(dst, value, count));
}

hipError_t hipMemsetD8Async(hipDeviceptr_t dst, unsigned char value, size_t count,
                            hipStream_t stream) {
  return enqueue(stream, elements(dst, value, count));
}

hipError_t hipMemsetD16(hipDeviceptr_t dst, unsigned short value, size_t count) {
  return perform(nullptr, elements(dst, value, count));
}

hipError_t hipMemsetD16Async(hipDeviceptr_t dst, unsigned short value, size_t count,
                             hipStream_t stream) {
  return enqueue(stream, elements(dst, value, count));
}

hipError_t hipMemsetD32(hipDeviceptr_t dst, int value, size_t count) {
  return perform(nullptr, elements(dst, value, count));
}

hipError_t hipMemsetD32Async(hipDeviceptr_t dst, int value, size_t count, hipStream_t stream) {
  return enqueue(stream, elements(dst, value, count));
}

hipError_t hipMemset2D(void* dst, size_t pitch, int value, size_t width, size_t height) {
  return perform(nullptr, box({dst, pitch, width, height}, value, {width, height, 1}));
}

hipError_t hipMemset2D_spt(void* dst, size_t pitch, int value, size_t width, size_t height) {
  return perform(hipStreamPerThread, box({dst, pitch, width, height}, value, {width, height, 1}));
}

hipError_t hipMemset2DAsync(void* dst, size_t pitch, int value, size_t width, size_t height,
                            hipStream_t stream) {
  return enqueue(stream, box({dst, pitch, width, height}, value, {width, height, 1}));
}

hipError_t hipMemset2DAsync_spt(void* dst, size_t pitch, int value, size_t width, size_t height,
                                hipStream_t stream) {
  return enqueue(perThreadIfNull(stream),
                 box({dst, pitch, width, height}, value, {width, height, 1}));
}

hipError_t hipMemset3D(hipPitchedPtr dst, int value, hipExtent extent) {
  return perform(nullptr, box(dst, value, extent));
}

hipError_t hipMemset3D_spt(hipPitchedPtr dst, int value, hipExtent extent) {
  return perform(hipStreamPerThread, box(dst, value, extent));
}

hipError_t hipMemset3DAsync(hipPitchedPtr dst, int value, hipExtent extent, hipStream_t stream) {
  return enqueue(stream, box(dst, value, extent));
}

hipError_t hipMemset3DAsync_spt(hipPitchedPtr dst, int value, hipExtent extent,
                                hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), box(dst, value, extent));
}
