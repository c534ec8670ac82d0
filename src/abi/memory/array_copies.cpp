// Copies to and from arrays. Offsets and widths count bytes.

#include "abi/memory/submission.hpp"
#include "memory/array.hpp"
#include "memory/sizes.hpp"

using namespace hipshot;
using namespace hipshot::abi;
using device::Device;

namespace {

const memory::Array& arrayOf(hipArray_const_t handle, hipError_t ifUnknown) {
  const memory::Array* array = memory::Array::find(handle);
  require(array != nullptr, ifUnknown, "no array has that handle");
  return *array;
}

CopySide arraySide(hipArray_const_t array, size_t x, size_t y) {
  arrayOf(array, hipErrorInvalidHandle);
  return {hipMemoryTypeArray, array, {x, y, 0}};
}

CopySide pitchedSide(hipMemoryType type, const void* pointer, size_t pitch, size_t width) {
  require(pointer != nullptr, "the memory's address is null");
  require(pitch != 0 && pitch >= width, hipErrorInvalidPitchValue,
          "the pitch is less than the width");
  return {type, pointer, {}, pitch};
}

// A place in bytes that run on from the end of one row to the start of the next.
struct Run {
  const std::byte* start;
  size_t offset = 0;
  size_t rowBytes = SIZE_MAX;  // memory without padding is a single row
  size_t pitch = 0;

  bool isPadded() const { return pitch != 0; }
  size_t leftInRow() const { return rowBytes - offset % rowBytes; }
  bool startsRowOf(size_t bytes) const {
    return !isPadded() || (rowBytes == bytes && leftInRow() == bytes);
  }
  std::byte* address() const {
    return const_cast<std::byte*>(start) + offset / rowBytes * pitch + offset % rowBytes;
  }
};

Run runAt(const void* pointer) { return {static_cast<const std::byte*>(pointer)}; }

Run runIn(hipArray_const_t handle, size_t x, size_t y, size_t count) {
  const memory::Array& array = arrayOf(handle, hipErrorInvalidValue);
  const size_t offset = memory::sum(memory::product(y, array.rowBytes()), x);
  require(memory::sum(offset, count) <= array.rowBytes() * array.rows() * array.slices(),
          "the range runs past the end of the array");
  if (array.rowPitch() == array.rowBytes()) return {array.storage().address, offset};
  return {array.storage().address, offset, array.rowBytes(), array.rowPitch()};
}

// Whole rows go as one box, so a run needs at most three copies.
std::vector<work::Operation> piecesOf(Device* runner, Run to, Run from, size_t count,
                                      hipMemcpyKind kind) {
  std::vector<work::Operation> pieces;
  do {
    const size_t width = std::min({count, to.leftInRow(), from.leftInRow()});
    const bool isBox = width < count && to.startsRowOf(width) && from.startsRowOf(width);
    const size_t rows = isBox ? count / width : 1;
    const auto sideOf = [](const Run& run) {
      return CopySide{.memory = run.address(), .pitch = run.pitch};
    };
    pieces.push_back(isBox ? copyOf(runner, sideOf(to), sideOf(from), {width, rows, 1}, kind)
                           : copyOf(runner, to.address(), from.address(), width, kind));
    to.offset += width * rows;
    from.offset += width * rows;
    count -= width * rows;
  } while (count != 0);
  return pieces;
}

// The calls that take one offset are for arrays of one row.
std::byte* runInRow(hipArray_const_t handle, size_t x, size_t count) {
  require(memory::sum(x, count) <= arrayOf(handle, hipErrorInvalidValue).rowBytes(),
          "the range runs past the end of the array's first row");
  return runIn(handle, x, 0, count).address();
}

auto runToRow(hipArray_t to, size_t x, const void* from, size_t count, hipMemcpyKind kind) {
  return [=](Device* runner) { return copyOf(runner, runInRow(to, x, count), from, count, kind); };
}

auto runFromRow(void* to, hipArray_const_t from, size_t x, size_t count, hipMemcpyKind kind) {
  return [=](Device* runner) { return copyOf(runner, to, runInRow(from, x, count), count, kind); };
}

auto runToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t count,
                hipMemcpyKind kind) {
  return [=](Device* runner) {
    return piecesOf(runner, runIn(to, x, y, count), runAt(from), count, kind);
  };
}

auto runFromArray(void* to, hipArray_const_t from, size_t x, size_t y, size_t count,
                  hipMemcpyKind kind) {
  return [=](Device* runner) {
    return piecesOf(runner, runAt(to), runIn(from, x, y, count), count, kind);
  };
}

auto rowsToArray(hipArray_t to, size_t x, size_t y, const void* from, size_t pitch, size_t width,
                 size_t height, hipMemcpyKind kind) {
  return [=](Device* runner) {
    const CopySide source = pitchedSide(directionOf(kind).from, from, pitch, width);
    return copyOf(runner, arraySide(to, x, y), source, {width, height, 1}, kind);
  };
}

auto rowsFromArray(void* to, size_t pitch, hipArray_const_t from, size_t x, size_t y, size_t width,
                   size_t height, hipMemcpyKind kind) {
  return [=](Device* runner) {
    const CopySide source = arraySide(from, x, y);
    return copyOf(runner, pitchedSide(directionOf(kind).to, to, pitch, width), source,
                  {width, height, 1}, kind);
  };
}

}  // namespace

hipError_t hipMemcpy2DToArray(hipArray_t dst, size_t wOffset, size_t hOffset, const void* src,
                              size_t spitch, size_t width, size_t height, hipMemcpyKind kind) {
  return perform(nullptr, rowsToArray(dst, wOffset, hOffset, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DToArray_spt(hipArray_t dst, size_t wOffset, size_t hOffset, const void* src,
                                  size_t spitch, size_t width, size_t height, hipMemcpyKind kind) {
  return perform(hipStreamPerThread,
                 rowsToArray(dst, wOffset, hOffset, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DToArrayAsync(hipArray_t dst, size_t wOffset, size_t hOffset, const void* src,
                                   size_t spitch, size_t width, size_t height, hipMemcpyKind kind,
                                   hipStream_t stream) {
  return enqueue(stream, rowsToArray(dst, wOffset, hOffset, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DToArrayAsync_spt(hipArray_t dst, size_t wOffset, size_t hOffset,
                                       const void* src, size_t spitch, size_t width, size_t height,
                                       hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream),
                 rowsToArray(dst, wOffset, hOffset, src, spitch, width, height, kind));
}

hipError_t hipMemcpy2DFromArray(void* dst, size_t dpitch, hipArray_const_t src, size_t wOffset,
                                size_t hOffset, size_t width, size_t height, hipMemcpyKind kind) {
  return perform(nullptr, rowsFromArray(dst, dpitch, src, wOffset, hOffset, width, height, kind));
}

hipError_t hipMemcpy2DFromArray_spt(void* dst, size_t dpitch, hipArray_const_t src, size_t wOffset,
                                    size_t hOffset, size_t width, size_t height,
                                    hipMemcpyKind kind) {
  return perform(hipStreamPerThread,
                 rowsFromArray(dst, dpitch, src, wOffset, hOffset, width, height, kind));
}

hipError_t hipMemcpy2DFromArrayAsync(void* dst, size_t dpitch, hipArray_const_t src, size_t wOffset,
                                     size_t hOffset, size_t width, size_t height,
                                     hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(stream, rowsFromArray(dst, dpitch, src, wOffset, hOffset, width, height, kind));
}

hipError_t hipMemcpy2DFromArrayAsync_spt(void* dst, size_t dpitch, hipArray_const_t src,
                                         size_t wOffset, size_t hOffset, size_t width,
                                         size_t height, hipMemcpyKind kind, hipStream_t stream) {
  return enqueue(perThreadIfNull(stream),
                 rowsFromArray(dst, dpitch, src, wOffset, hOffset, width, height, kind));
}

hipError_t hipMemcpy2DArrayToArray(hipArray_t dst, size_t wOffsetDst, size_t hOffsetDst,
                                   hipArray_const_t src, size_t wOffsetSrc, size_t hOffsetSrc,
                                   size_t width, size_t height, hipMemcpyKind kind) {
  return perform(nullptr, [&](Device* runner) {
    directionOf(kind);
    return copyOf(runner, arraySide(dst, wOffsetDst, hOffsetDst),
                  arraySide(src, wOffsetSrc, hOffsetSrc), {width, height, 1}, kind);
  });
}

hipError_t hipMemcpyToArray(hipArray_t dst, size_t wOffset, size_t hOffset, const void* src,
                            size_t count, hipMemcpyKind kind) {
  return perform(nullptr, runToArray(dst, wOffset, hOffset, src, count, kind));
}

hipError_t hipMemcpyFromArray(void* dst, hipArray_const_t src, size_t wOffset, size_t hOffset,
                              size_t count, hipMemcpyKind kind) {
  return perform(nullptr, runFromArray(dst, src, wOffset, hOffset, count, kind));
}

hipError_t hipMemcpyFromArray_spt(void* dst, hipArray_const_t src, size_t wOffset, size_t hOffset,
                                  size_t count, hipMemcpyKind kind) {
  return perform(hipStreamPerThread, runFromArray(dst, src, wOffset, hOffset, count, kind));
}

hipError_t hipMemcpyHtoA(hipArray_t dst, size_t offset, const void* src, size_t count) {
  return perform(nullptr, runToRow(dst, offset, src, count, hipMemcpyHostToDevice));
}

hipError_t hipMemcpyHtoAAsync(hipArray_t dst, size_t offset, const void* src, size_t count,
                              hipStream_t stream) {
  return enqueue(stream, runToRow(dst, offset, src, count, hipMemcpyHostToDevice));
}

hipError_t hipMemcpyAtoH(void* dst, hipArray_t src, size_t offset, size_t count) {
  return perform(nullptr, runFromRow(dst, src, offset, count, hipMemcpyDeviceToHost));
}

hipError_t hipMemcpyAtoHAsync(void* dst, hipArray_t src, size_t offset, size_t count,
                              hipStream_t stream) {
  return enqueue(stream, runFromRow(dst, src, offset, count, hipMemcpyDeviceToHost));
}

hipError_t hipMemcpyDtoA(hipArray_t dst, size_t offset, hipDeviceptr_t src, size_t count) {
  return perform(nullptr, runToRow(dst, offset, src, count, hipMemcpyDeviceToDevice));
}

hipError_t hipMemcpyAtoD(hipDeviceptr_t dst, hipArray_t src, size_t offset, size_t count) {
  return perform(nullptr, runFromRow(dst, src, offset, count, hipMemcpyDeviceToDevice));
}

hipError_t hipMemcpyAtoA(hipArray_t dst, size_t dstOffset, hipArray_t src, size_t srcOffset,
                         size_t count) {
  return perform(nullptr, [&](Device* runner) {
    return copyOf(runner, runInRow(dst, dstOffset, count), runInRow(src, srcOffset, count), count,
                  hipMemcpyDeviceToDevice);
  });
}
