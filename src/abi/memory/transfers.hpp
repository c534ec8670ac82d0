// The one place where HIP's descriptions of copies, fills and word accesses become validated
// operations, for streams and for graph nodes alike, and where they are described again.
//
// `runner` is the device of the stream that is given the work. Graph nodes pass kForNode: the GPU
// is then the owner of the device memory involved, or else the current one, and the stricter rules
// of nodes apply. Each function returns a work::Copy or work::Fill, or work::Nothing for work
// of size zero where HIP allows that.

#pragma once

#include <span>
#include <vector>

#include "work/operation.hpp"

namespace hipshot::abi {

inline constexpr device::Device* kForNode = nullptr;

work::Operation copyOf(device::Device* runner, void* to, const void* from, size_t bytes,
                       hipMemcpyKind kind);
work::Operation copyOf(device::Device* runner, const hipMemcpy3DParms& params);
work::Operation copyOf(device::Device* runner, const HIP_MEMCPY3D& params);

// One side of a copy, as the program names it.
struct CopySide {
  hipMemoryType type = hipMemoryTypeUnified;  // Host, Device, Array or Unified
  const void* memory = nullptr;               // a pointer, or an array's handle
  hipPos position{};                          // x counts bytes
  size_t pitch = 0;                           // zero for the width of the box
  size_t rowsPerSlice = 0;                    // zero for the height of the box
};

// What `kind` says of each side. Throws for a value that is no kind.
struct Direction {
  hipMemoryType to;
  hipMemoryType from;
};
Direction directionOf(hipMemcpyKind kind);

// `extent.width` counts bytes.
work::Operation copyOf(device::Device* runner, const CopySide& to, const CopySide& from,
                       const hipExtent& extent, hipMemcpyKind kind);

// The symbol is that of `runner`, or for a node that of the current device.
work::Operation copyToSymbol(device::Device* runner, const void* symbol, const void* from,
                             size_t bytes, size_t offset, hipMemcpyKind kind);
work::Operation copyFromSymbol(device::Device* runner, void* to, const void* symbol, size_t bytes,
                               size_t offset, hipMemcpyKind kind);

work::Operation fillOf(device::Device* runner, const hipMemsetParams& params);
// `extent.width` counts bytes.
work::Operation fillOf(device::Device* runner, const hipPitchedPtr& to, const hipExtent& extent,
                       uint32_t value, unsigned elementBytes);

// A write of zero, for a work::WordAccesses of `runner`, which a node takes to be the current
// device.
work::WordAccess accessAt(device::Device& runner, void* address, uint8_t bytes);
work::WordAccess wordAccessOf(device::Device& runner, const hipStreamBatchMemOpParams& params);
std::vector<work::WordAccess> wordAccessesOf(device::Device& runner,
                                             std::span<const hipStreamBatchMemOpParams> params);

// Descriptions of the same work, for the getters of nodes that keep none of their own. Offsets are
// folded into the pointers, an array appears as its pitched memory, and the slices of a fill count
// as rows.
hipMemcpy3DParms memcpyParamsOf(const work::Copy& copy);
HIP_MEMCPY3D driverMemcpyParamsOf(const work::Copy& copy);
hipMemsetParams memsetParamsOf(const work::Fill& fill);
hipStreamBatchMemOpParams memOpParamsOf(const work::WordAccess& access);

}  // namespace hipshot::abi
