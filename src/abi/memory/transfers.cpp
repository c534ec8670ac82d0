#include "abi/memory/transfers.hpp"

#include <climits>

#include "abi/call.hpp"
#include "code/variables.hpp"
#include "memory/array.hpp"
#include "memory/external.hpp"
#include "memory/mappings.hpp"
#include "memory/peers.hpp"
#include "memory/sizes.hpp"
#include "memory/svm.hpp"

namespace hipshot::abi {
namespace {

using device::Device;
using device::DeviceSet;
using memory::Allocation;
using memory::product;
using memory::sum;
using work::Extent;
using work::Reach;
using work::Region;

// A box that lies within its memory, before a GPU is chosen to reach it.
struct Place {
  Allocation* allocation;  // null for pageable and borrowed memory
  std::byte* pointer;      // the first byte, as the program has it
  size_t span;             // from there to the end of the last row
  size_t rowPitch;
  size_t slicePitch;
  Device* lender;  // the GPU that borrowed memory is on

  bool isPageable() const { return allocation == nullptr && lender == nullptr; }
  bool isOnGpu() const {
    return allocation != nullptr ? !allocation->isOnHost() : lender != nullptr;
  }
  Device& owner() const { return allocation != nullptr ? *allocation->device : *lender; }

  Region forCpu() const {
    std::byte* address =
        allocation != nullptr ? allocation->cpuAddress() + allocation->offsetOf(pointer) : pointer;
    return {address, rowPitch, slicePitch, Reach::Pageable};
  }

  Region forGpu(Device& gpu) const {
    if (isPageable()) return forCpu();
    if (lender != nullptr) [[unlikely]] {  // Its mappings are not ours to change.
      return {pointer, rowPitch, slicePitch, lender == &gpu ? Reach::Local : Reach::Foreign,
              static_cast<int8_t>(lender->ordinal)};
    }
    if (allocation->kind == memory::Kind::Virtual) [[unlikely]] {
      return acrossMappings(gpu);
    }
    if (!allocation->movers.has(gpu)) allocation->movers.add(DeviceSet::of(gpu));
    if (allocation->isOnHost()) {
      return {allocation->address + allocation->offsetOf(pointer), rowPitch, slicePitch,
              Reach::Mapped};
    }
    Reach reach = Reach::Local;
    if (allocation->device != &gpu) {
      reach = memory::mapForPeer(*allocation, gpu) ? Reach::Mapped : Reach::Foreign;
    }
    return {pointer, rowPitch, slicePitch, reach, static_cast<int8_t>(allocation->device->ordinal)};
  }

  // Access to virtual memory is the program's to give. If `gpu` lacks it, one that has it steps in.
  [[gnu::noinline]] Region acrossMappings(const Device& gpu) const {
    DeviceSet withAccess = DeviceSet::whole();
    bool isLocal = true;
    for (const Allocation* mapping : memory::mappingsUnder(pointer, span)) {
      withAccess &= mapping->peers.load();
      isLocal &= mapping->device == &gpu;
    }
    require(!withAccess.isEmpty(), "hipMemSetAccess has given no device access to the whole range");
    if (!withAccess.has(gpu)) {
      return {pointer, rowPitch, slicePitch, Reach::Foreign,
              static_cast<int8_t>(withAccess.first().ordinal)};
    }
    return {pointer, rowPitch, slicePitch, isLocal ? Reach::Local : Reach::Mapped,
            static_cast<int8_t>(allocation->device->ordinal)};
  }
};

// The `span` bytes that start `offset` bytes after `pointer`.
[[gnu::always_inline]] inline Place placeAt(const void* pointer, size_t offset, size_t span,
                                            size_t rowPitch, size_t slicePitch) {
  require(pointer != nullptr, "the memory's address is null");
  Allocation* allocation = memory::find(pointer);
  constexpr size_t kAddressSpace = size_t{1} << 57;
  const auto borrowed = allocation == nullptr ? memory::findBorrowed(pointer) : memory::Borrowed{};
  size_t room = borrowed.device != nullptr ? borrowed.bytes : kAddressSpace;
  if (allocation != nullptr) room = allocation->bytes - allocation->offsetOf(pointer);
  // A range may go on into the next mappings, which forGpu() looks for.
  require(sum(offset, span) <= room ||
              (allocation != nullptr && allocation->kind == memory::Kind::Virtual &&
               sum(offset, span) <= kAddressSpace),
          "the range runs past the end of its memory");
  return {allocation, static_cast<std::byte*>(const_cast<void*>(pointer)) + offset,
          span,       rowPitch,
          slicePitch, borrowed.device};
}

Place placeOfRow(const void* pointer, size_t bytes) {
  return placeAt(pointer, 0, bytes, bytes, bytes);
}

Place placeOfBox(const void* pointer, const hipPos& position, size_t pitch, size_t rowsPerSlice,
                 const Extent& extent) {
  if (pitch == 0) pitch = extent.width;
  if (rowsPerSlice == 0) rowsPerSlice = extent.height;
  require(pitch >= extent.width, "the pitch is less than the width");
  require(extent.depth == 1 || rowsPerSlice >= extent.height, "the box is higher than a slice");
  const size_t slicePitch = product(pitch, rowsPerSlice);
  const auto offsetOf = [&](size_t x, size_t y, size_t z) {
    return sum(x, sum(product(y, pitch), product(z, slicePitch)));
  };
  return placeAt(pointer, offsetOf(position.x, position.y, position.z),
                 offsetOf(extent.width, extent.height - 1, extent.depth - 1), pitch, slicePitch);
}

const memory::Array& arrayOf(const void* handle) {
  const memory::Array* array = memory::Array::find(static_cast<hipArray_const_t>(handle));
  require(array != nullptr, "no array has that handle");
  return *array;
}

Place placeOf(const CopySide& side, const Extent& extent) {
  if (side.type == hipMemoryTypeArray) {
    const memory::Array& array = arrayOf(side.memory);
    require(sum(side.position.x, extent.width) <= array.rowBytes() &&
                sum(side.position.y, extent.height) <= array.rows() &&
                sum(side.position.z, extent.depth) <= array.slices(),
            "the box does not lie within the array");
    return placeOfBox(array.storage().address, side.position, array.rowPitch(), array.rows(),
                      extent);
  }
  require(side.type == hipMemoryTypeHost || side.type == hipMemoryTypeDevice ||
              side.type == hipMemoryTypeUnified,
          "unknown memory type");
  const Place place = placeOfBox(side.memory, side.position, side.pitch, side.rowsPerSlice, extent);
  require(side.type != hipMemoryTypeDevice || !place.isPageable(),
          "what is said to be device memory is not");
  return place;
}

Device& gpuFor(Device* runner, const Place& to, const Place& from) {
  if (runner != kForNode) return *runner;
  if (to.isOnGpu()) return to.owner();
  return from.isOnGpu() ? from.owner() : currentDevice();
}

// A GPU would need two steps for pageable memory, and would scramble ranges that overlap.
bool isForCpu(const Place& to, const Place& from) {
  if (to.isOnGpu() || from.isOnGpu()) return false;
  if (to.allocation == nullptr || from.allocation == nullptr) return true;
  const std::byte* target = to.forCpu().address;
  const std::byte* source = from.forCpu().address;
  return target < source + from.span && source < target + to.span;
}

[[gnu::always_inline]] inline work::Copy copyBetween(Device* runner, const Place& to,
                                                     const Place& from, const Extent& extent,
                                                     hipMemcpyKind kind) {
  Device& gpu = gpuFor(runner, to, from);
  if (isForCpu(to, from)) return {&gpu, to.forCpu(), from.forCpu(), extent, kind};
  return {&gpu, to.forGpu(gpu), from.forGpu(gpu), extent, kind};
}

bool isEmpty(const hipExtent& extent) {
  return extent.width == 0 || extent.height == 0 || extent.depth == 0;
}

std::byte* addressInSymbol(Device* runner, const void* symbol, size_t bytes, size_t offset) {
  const std::span<std::byte> variable =
      code::findVariable(symbol, runner != kForNode ? *runner : currentDevice());
  require(variable.data() != nullptr, hipErrorInvalidSymbol, "no device variable has that address");
  require(sum(offset, bytes) <= variable.size(), "the range runs past the end of the variable");
  return variable.data() + offset;
}

// `withHost` is the kind for host memory on the other side.
void requireSymbolKind(Device* runner, hipMemcpyKind kind, hipMemcpyKind withHost) {
  require(kind == withHost || kind == hipMemcpyDeviceToDevice ||
              kind == hipMemcpyDeviceToDeviceNoCU || kind == hipMemcpyDefault,
          runner == kForNode ? hipErrorInvalidValue : hipErrorInvalidMemcpyDirection,
          "the copy's kind does not put the symbol on the device");
}

hipMemcpyKind kindBetween(hipMemoryType to, hipMemoryType from) {
  if (to == hipMemoryTypeUnified || from == hipMemoryTypeUnified) return hipMemcpyDefault;
  if (from == hipMemoryTypeHost) {
    return to == hipMemoryTypeHost ? hipMemcpyHostToHost : hipMemcpyHostToDevice;
  }
  return to == hipMemoryTypeHost ? hipMemcpyDeviceToHost : hipMemcpyDeviceToDevice;
}

// The address that the program knows a region by.
void* pointerTo(const Region& region) {
  const Allocation* allocation = region.owner < 0 ? memory::find(region.address) : nullptr;
  if (allocation == nullptr) return region.address;
  return allocation->cpuAddress() + allocation->offsetOf(region.address);
}

hipPitchedPtr pitchedPointerTo(const Region& region, const Extent& extent) {
  return {pointerTo(region), region.rowPitch, extent.width, region.slicePitch / region.rowPitch};
}

}  // namespace

Direction directionOf(hipMemcpyKind kind) {
  switch (kind) {
    case hipMemcpyHostToHost: return {hipMemoryTypeHost, hipMemoryTypeHost};
    case hipMemcpyHostToDevice: return {hipMemoryTypeDevice, hipMemoryTypeHost};
    case hipMemcpyDeviceToHost: return {hipMemoryTypeHost, hipMemoryTypeDevice};
    case hipMemcpyDeviceToDevice:
    case hipMemcpyDeviceToDeviceNoCU: return {hipMemoryTypeDevice, hipMemoryTypeDevice};
    case hipMemcpyDefault: return {hipMemoryTypeUnified, hipMemoryTypeUnified};
  }
  fail(hipErrorInvalidMemcpyDirection, "unknown kind of copy");
}

work::Operation copyOf(Device* runner, void* to, const void* from, size_t bytes,
                       hipMemcpyKind kind) {
  const Direction direction = directionOf(kind);
  if (bytes == 0) {
    require(runner != kForNode, "a node cannot copy zero bytes");
    return work::Nothing{};
  }
  const Place target = placeOfRow(to, bytes);
  const Place source = placeOfRow(from, bytes);
  // Streams go by the pointers, whatever the kind says, unless a GPU can use neither.
  if (runner == kForNode ||
      (target.isPageable() && source.isPageable() && !memory::svm::reachesPageableMemory())) {
    require((!target.isPageable() || direction.to != hipMemoryTypeDevice) &&
                (!source.isPageable() || direction.from != hipMemoryTypeDevice),
            "what is said to be device memory is not");
  }
  return copyBetween(runner, target, source, {bytes}, kind);
}

work::Operation copyOf(Device* runner, const CopySide& to, const CopySide& from,
                       const hipExtent& extent, hipMemcpyKind kind) {
  if (isEmpty(extent)) return work::Nothing{};
  const Extent box = {extent.width, extent.height, extent.depth};
  return copyBetween(runner, placeOf(to, box), placeOf(from, box), box, kind);
}

work::Operation copyOf(Device* runner, const hipMemcpy3DParms& params) {
  require((params.dstArray == nullptr) != (params.dstPtr.ptr == nullptr) &&
              (params.srcArray == nullptr) != (params.srcPtr.ptr == nullptr),
          "each side of a copy is either an array or a pointer");
  // Where an array takes part, the width counts its elements.
  hipExtent extent = params.extent;
  const hipArray_const_t anArray = params.dstArray != nullptr ? params.dstArray : params.srcArray;
  const size_t elementBytes = anArray != nullptr ? arrayOf(anArray).elementBytes() : 1;
  extent.width = product(extent.width, elementBytes);

  const auto sideOf = [&](hipMemoryType type, hipArray_const_t array, const hipPitchedPtr& pointer,
                          hipPos position) -> CopySide {
    if (array != nullptr) {
      require(arrayOf(array).elementBytes() == elementBytes, "the arrays' elements differ in size");
      position.x = product(position.x, elementBytes);
      return {hipMemoryTypeArray, array, position};
    }
    require(pointer.pitch >= pointer.xsize, hipErrorInvalidPitchValue,
            "the pitch is less than the width");
    require(pointer.pitch < INT_MAX, "the pitch is above the device's limit");
    require(anArray != nullptr || sum(position.x, extent.width) <= pointer.pitch,
            "the box runs past the end of a row");
    return {type, pointer.ptr, position, pointer.pitch, pointer.ysize};
  };
  const Direction direction = directionOf(params.kind);
  return copyOf(runner, sideOf(direction.to, params.dstArray, params.dstPtr, params.dstPos),
                sideOf(direction.from, params.srcArray, params.srcPtr, params.srcPos), extent,
                params.kind);
}

work::Operation copyOf(Device* runner, const HIP_MEMCPY3D& params) {
  const auto memoryOf = [](hipMemoryType type, const void* host, const void* device,
                           const void* array) {
    if (type == hipMemoryTypeArray) return array;
    return type == hipMemoryTypeHost ? host : device;
  };
  const CopySide to = {
      params.dstMemoryType,
      memoryOf(params.dstMemoryType, params.dstHost, params.dstDevice, params.dstArray),
      {params.dstXInBytes, params.dstY, params.dstZ},
      params.dstPitch,
      params.dstHeight};
  const CopySide from = {
      params.srcMemoryType,
      memoryOf(params.srcMemoryType, params.srcHost, params.srcDevice, params.srcArray),
      {params.srcXInBytes, params.srcY, params.srcZ},
      params.srcPitch,
      params.srcHeight};
  if (to.type == hipMemoryTypeArray && from.type == hipMemoryTypeArray) {
    require(arrayOf(to.memory).elementBytes() == arrayOf(from.memory).elementBytes(),
            "the arrays' elements differ in size");
  }
  return copyOf(runner, to, from, {params.WidthInBytes, params.Height, params.Depth},
                kindBetween(to.type, from.type));
}

work::Operation copyToSymbol(Device* runner, const void* symbol, const void* from, size_t bytes,
                             size_t offset, hipMemcpyKind kind) {
  std::byte* to = addressInSymbol(runner, symbol, bytes, offset);
  requireSymbolKind(runner, kind, hipMemcpyHostToDevice);
  return copyOf(runner, to, from, bytes, kind);
}

work::Operation copyFromSymbol(Device* runner, void* to, const void* symbol, size_t bytes,
                               size_t offset, hipMemcpyKind kind) {
  const std::byte* from = addressInSymbol(runner, symbol, bytes, offset);
  requireSymbolKind(runner, kind, hipMemcpyDeviceToHost);
  return copyOf(runner, to, from, bytes, kind);
}

work::Operation fillOf(Device* runner, const hipMemsetParams& params) {
  require(params.elementSize == 1 || params.elementSize == 2 || params.elementSize == 4,
          "a fill's elements have 1, 2 or 4 bytes");
  return fillOf(runner, {params.dst, params.pitch, 0, params.height},
                {product(params.width, params.elementSize), params.height, 1}, params.value,
                params.elementSize);
}

work::Operation fillOf(Device* runner, const hipPitchedPtr& to, const hipExtent& extent,
                       uint32_t value, unsigned elementBytes) {
  if (isEmpty(extent)) {
    require(runner != kForNode, "a node cannot fill zero bytes");
    return work::Nothing{};
  }
  const Extent box = {extent.width, extent.height, extent.depth};
  const bool isOneRow = box.height == 1 && box.depth == 1;
  require(isOneRow || to.pitch >= box.width, "the pitch is less than the width");
  const Place place = isOneRow ? placeAt(to.ptr, 0, box.width, to.pitch, to.pitch)
                               : placeOfBox(to.ptr, {}, to.pitch, to.ysize, box);
  require(!place.isPageable(), "pageable memory cannot be filled");
  Device& gpu = gpuFor(runner, place, place);
  return work::Fill{&gpu, place.forGpu(gpu), box, value, static_cast<uint8_t>(elementBytes)};
}

work::WordAccess accessAt(Device& runner, void* address, uint8_t bytes) {
  const Place place = placeOfRow(address, bytes);
  require(!place.isPageable(), "the word is in pageable memory");
  require(reinterpret_cast<uintptr_t>(address) % bytes == 0, "the word is not aligned");
  return {.word = place.forGpu(runner),
          .bytes = bytes,
          .onCpu = place.isOnGpu() ? nullptr : place.forCpu().address};
}

hipMemcpy3DParms memcpyParamsOf(const work::Copy& copy) {
  return {.srcPtr = pitchedPointerTo(copy.from, copy.extent),
          .dstPtr = pitchedPointerTo(copy.to, copy.extent),
          .extent = {copy.extent.width, copy.extent.height, copy.extent.depth},
          .kind = copy.kind};
}

HIP_MEMCPY3D driverMemcpyParamsOf(const work::Copy& copy) {
  const hipPitchedPtr to = pitchedPointerTo(copy.to, copy.extent);
  const hipPitchedPtr from = pitchedPointerTo(copy.from, copy.extent);
  const bool toHost = copy.to.owner < 0;
  const bool fromHost = copy.from.owner < 0;
  return {.srcMemoryType = fromHost ? hipMemoryTypeHost : hipMemoryTypeDevice,
          .srcHost = fromHost ? from.ptr : nullptr,
          .srcDevice = fromHost ? nullptr : from.ptr,
          .srcPitch = from.pitch,
          .srcHeight = from.ysize,
          .dstMemoryType = toHost ? hipMemoryTypeHost : hipMemoryTypeDevice,
          .dstHost = toHost ? to.ptr : nullptr,
          .dstDevice = toHost ? nullptr : to.ptr,
          .dstPitch = to.pitch,
          .dstHeight = to.ysize,
          .WidthInBytes = copy.extent.width,
          .Height = copy.extent.height,
          .Depth = copy.extent.depth};
}

hipMemsetParams memsetParamsOf(const work::Fill& fill) {
  return {.dst = pointerTo(fill.to),
          .elementSize = fill.elementBytes,
          .height = fill.extent.height * fill.extent.depth,
          .pitch = fill.to.rowPitch,
          .value = fill.value,
          .width = fill.extent.width / fill.elementBytes};
}

}  // namespace hipshot::abi
