// Copies between pointers and symbols.

#include "abi/memory/submission.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using device::Device;

namespace {

auto bytes(void* to, const void* from, size_t count, hipMemcpyKind kind) {
  return [=](Device* runner) { return copyOf(runner, to, from, count, kind); };
}

auto toSymbol(const void* symbol, const void* from, size_t count, size_t offset,
              hipMemcpyKind kind) {
  return [=](Device* runner) { return copyToSymbol(runner, symbol, from, count, offset, kind); };
}

auto fromSymbol(void* to, const void* symbol, size_t count, size_t offset, hipMemcpyKind kind) {
  return [=](Device* runner) { return copyFromSymbol(runner, to, symbol, count, offset, kind); };
}

auto rows(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t width, size_t height,
          hipMemcpyKind kind) {
  return [=](Device* runner) {
    const Direction direction = directionOf(kind);
    require(height == 0 || (width <= toPitch && width <= fromPitch), hipErrorInvalidPitchValue,
            "the pitch is less than the width");
    return copyOf(runner, {direction.to, to, {}, toPitch}, {direction.from, from, {}, fromPitch},
                  {width, height, 1}, kind);
  };
}

template <class Params>
auto box(const Params* params) {
  return [=](Device* runner) { return copyOf(runner, deref(params)); };
}

auto box(const hip_Memcpy2D* params) {
  return [=](Device* runner) {
    const hip_Memcpy2D& flat = deref(params);
    return copyOf(runner, HIP_MEMCPY3D{
                              .srcXInBytes = flat.srcXInBytes,
                              .srcY = flat.srcY,
                              .srcMemoryType = flat.srcMemoryType,
                              .srcHost = flat.srcHost,
                              .srcDevice = flat.srcDevice,
                              .srcArray = flat.srcArray,
                              .srcPitch = flat.srcPitch,
                              .dstXInBytes = flat.dstXInBytes,
                              .dstY = flat.dstY,
                              .dstMemoryType = flat.dstMemoryType,
                              .dstHost = flat.dstHost,
                              .dstDevice = flat.dstDevice,
                              .dstArray = flat.dstArray,
                              .dstPitch = flat.dstPitch,
                              .WidthInBytes = flat.WidthInBytes,
                              .Height = flat.Height,
                              .Depth = 1,
                          });
  };
}

}  // namespace

hipError_t hipMemcpy(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind) {
  return perform(nullptr, bytes(dst, src, sizeBytes, kind));
}

hipError_t hipMemcpy_spt(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind) {
  return perform(hipStreamPerThread, bytes(dst, src, sizeBytes, kind));
}

hipError_t hipMemcpyAsync(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  return enqueue(stream, bytes(dst, src, sizeBytes, kind));
}

hipError_t hipMemcpyAsync_spt(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind,
                              hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), bytes(dst, src, sizeBytes, kind));
}

hipError_t hipMemcpyWithStream(void* dst, const void* src, size_t sizeBytes, hipMemcpyKind kind,
                               hipStream_t stream) {
  return call([&] {
    stream::Stream& target = streamOf(stream);
    if (release::kCapturesForbidMore) {
      graph::capture::checkUncapturable(target);
      graph::capture::checkUnsafeCall();
    }
    const work::Operation copy = copyOf(&target.device(), dst, src, sizeBytes, kind);
    target.captured.capture ? submitAsynchronous(target, copy) : target.run(copy);
  });
}

hipError_t hipMemcpyHtoD(hipDeviceptr_t dst, release::HostSource src, size_t sizeBytes) {
  return perform(nullptr, bytes(dst, src, sizeBytes, hipMemcpyHostToDevice));
}

hipError_t hipMemcpyHtoDAsync(hipDeviceptr_t dst, release::HostSource src, size_t sizeBytes,
                              hipStream_t stream) {
  return enqueue(stream, bytes(dst, src, sizeBytes, hipMemcpyHostToDevice));
}

hipError_t hipMemcpyDtoH(void* dst, hipDeviceptr_t src, size_t sizeBytes) {
  return perform(nullptr, bytes(dst, src, sizeBytes, hipMemcpyDeviceToHost));
}

hipError_t hipMemcpyDtoHAsync(void* dst, hipDeviceptr_t src, size_t sizeBytes, hipStream_t stream) {
  return enqueue(stream, bytes(dst, src, sizeBytes, hipMemcpyDeviceToHost));
}

hipError_t hipMemcpyDtoD(hipDeviceptr_t dst, hipDeviceptr_t src, size_t sizeBytes) {
  return perform(nullptr, bytes(dst, src, sizeBytes, hipMemcpyDeviceToDevice));
}

hipError_t hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t sizeBytes,
                              hipStream_t stream) {
  return enqueue(stream, bytes(dst, src, sizeBytes, hipMemcpyDeviceToDevice));
}

hipError_t hipMemcpyToSymbol(const void* symbol, const void* src, size_t sizeBytes, size_t offset,
                             hipMemcpyKind kind) {
  return perform(nullptr, toSymbol(symbol, src, sizeBytes, offset, kind));
}

hipError_t hipMemcpyToSymbol_spt(const void* symbol, const void* src, size_t sizeBytes,
                                 size_t offset, hipMemcpyKind kind) {
  return perform(hipStreamPerThread, toSymbol(symbol, src, sizeBytes, offset, kind));
}

hipError_t hipMemcpyToSymbolAsync(const void* symbol, const void* src, size_t sizeBytes,
                                  size_t offset, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(stream, toSymbol(symbol, src, sizeBytes, offset, kind));
}

hipError_t hipMemcpyToSymbolAsync_spt(const void* symbol, const void* src, size_t sizeBytes,
                                      size_t offset, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), toSymbol(symbol, src, sizeBytes, offset, kind));
}

hipError_t hipMemcpyFromSymbol(void* dst, const void* symbol, size_t sizeBytes, size_t offset,
                               hipMemcpyKind kind) {
  return perform(nullptr, fromSymbol(dst, symbol, sizeBytes, offset, kind));
}

hipError_t hipMemcpyFromSymbol_spt(void* dst, const void* symbol, size_t sizeBytes, size_t offset,
                                   hipMemcpyKind kind) {
  return perform(hipStreamPerThread, fromSymbol(dst, symbol, sizeBytes, offset, kind));
}

hipError_t hipMemcpyFromSymbolAsync(void* dst, const void* symbol, size_t sizeBytes, size_t offset,
                                    hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(stream, fromSymbol(dst, symbol, sizeBytes, offset, kind));
}

hipError_t hipMemcpyFromSymbolAsync_spt(void* dst, const void* symbol, size_t sizeBytes,
                                        size_t offset, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), fromSymbol(dst, symbol, sizeBytes, offset, kind));
}

hipError_t hipMemcpy2D(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                       size_t height, hipMemcpyKind kind) {
  return perform(nullptr, rows(dst, dpitch, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2D_spt(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                           size_t height, hipMemcpyKind kind) {
  return perform(hipStreamPerThread, rows(dst, dpitch, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DAsync(void* dst, size_t dpitch, const void* src, size_t spitch, size_t width,
                            size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(stream, rows(dst, dpitch, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DAsync_spt(void* dst, size_t dpitch, const void* src, size_t spitch,
                                size_t width, size_t height, hipMemcpyKind kind,
                                hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), rows(dst, dpitch, src, spitch, width, height, kind));
}

hipError_t hipMemcpyParam2D(const hip_Memcpy2D* pCopy) { return perform(nullptr, box(pCopy)); }

hipError_t hipMemcpyParam2DAsync(const hip_Memcpy2D* pCopy, hipStream_t stream) {
  return enqueue(stream, box(pCopy));
}

hipError_t hipDrvMemcpy2DUnaligned(const hip_Memcpy2D* pCopy) {
  return perform(nullptr, box(pCopy));
}

hipError_t hipMemcpy3D(const hipMemcpy3DParms* p) { return perform(nullptr, box(p)); }

hipError_t hipMemcpy3D_spt(const hipMemcpy3DParms* p) {
  return perform(hipStreamPerThread, box(p));
}

hipError_t hipMemcpy3DAsync(const hipMemcpy3DParms* p, hipStream_t stream) {
  return enqueue(stream, box(p));
}

hipError_t hipMemcpy3DAsync_spt(const hipMemcpy3DParms* p, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream), box(p));
}

hipError_t hipDrvMemcpy3D(const HIP_MEMCPY3D* pCopy) { return perform(nullptr, box(pCopy)); }

hipError_t hipDrvMemcpy3DAsync(const HIP_MEMCPY3D* pCopy, hipStream_t stream) {
  return enqueue(stream, box(pCopy));
}
